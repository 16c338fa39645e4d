#pragma once

#include "support/test.hpp"
#include "traces/check.hpp"

namespace schedlab::test {

inline void expect_violation(const Trace& trace, Rule rule, const std::string& expected_text) {
  const Verdict verdict = check_trace(trace);
  INFO(verdict.format_text());
  CHECK(verdict.has_violation(rule));
  CHECK_THAT(verdict.format_text(), ContainsSubstring(expected_text));
}

inline void expect_legal(const Trace& trace) {
  const Verdict verdict = check_trace(trace);
  INFO(verdict.format_text());
  CHECK(verdict.is_legal());
}

} // namespace schedlab::test
