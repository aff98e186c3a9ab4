// The probe's questions, and the judging of a workgroup's answers (shaders/probe.comp).
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace vknorm {

/// A record for each thread, with its question and answers that no device would give.
std::vector<uint32_t> probe_questions(uint32_t threads);

/// Describes the first wrong answer. `lanes` is the subgroup size that shuffling kernels rely on, or 0 where
/// only arithmetic is used, which allows subgroups of any sizes.
std::optional<std::string> wrong_probe_answer(std::span<const uint32_t> words, uint32_t lanes);

}  // namespace vknorm
