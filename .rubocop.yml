AllCops:
  TargetRubyVersion: 3.1
  NewCops: disable
  SuggestExtensions: false

Layout/LineLength:
  Max: 120

Style/StringLiterals:
  EnforcedStyle: double_quotes

Style/StringLiteralsInInterpolation:
  EnforcedStyle: double_quotes

# The Ruby here is tests and benchmarks, where a scenario reads best in one piece.
Metrics:
  Enabled: false

Style/Documentation:
  Enabled: false

Style/FormatStringToken:
  Enabled: false

# These would rename scenarios, or spell 10e9 as 1e10.
Naming/VariableNumber:
  Enabled: false

Style/ExponentialNotation:
  Enabled: false
