#include "support/subreaper/image.hpp"

asm(".pushsection .rodata\n"
    ".globl interlock_subreaper_begin, interlock_subreaper_end\n"
    ".hidden interlock_subreaper_begin, interlock_subreaper_end\n"
    "interlock_subreaper_begin:\n"
    ".incbin \"" INTERLOCK_SUBREAPER
    "\"\n"
    "interlock_subreaper_end:\n"
    ".popsection");

extern "C" const char interlock_subreaper_begin[];
extern "C" const char interlock_subreaper_end[];

namespace interlock::subreaper {

std::string_view image() {
  return {interlock_subreaper_begin, interlock_subreaper_end};
}

}  // namespace interlock::subreaper
