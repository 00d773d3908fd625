#pragma once

#include <gmock/gmock.h>

/// Expects the statement to throw `Type` with a message that holds `text`.
#define EXPECT_REFUSED(statement, Type, text) \
  EXPECT_THAT([&] { statement; }, ::testing::ThrowsMessage<Type>(::testing::HasSubstr(text)))
