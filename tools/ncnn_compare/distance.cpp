#include "distance.h"

#include <algorithm>
#include <cmath>

namespace vknorm::compare {

Distance distance(const Outputs& got, const Outputs& reference) {
  double largest = 0;
  double squared_difference = 0;
  double squared_reference = 0;
  for (size_t output = 0; output < reference.size(); ++output) {
    if (got[output].size() != reference[output].size()) return {NAN, NAN};
    for (size_t index = 0; index < reference[output].size(); ++index) {
      const double expected = reference[output][index];
      // An infinite reference, such as the logarithm of a probability that has underflowed, gives no measure.
      if (std::isinf(expected) && !std::isnan(got[output][index])) continue;
      const double difference = got[output][index] - expected;
      largest = std::max(largest, std::abs(difference));
      squared_difference += difference * difference;
      squared_reference += expected * expected;
    }
  }
  if (std::isnan(squared_difference)) return {NAN, NAN};
  return {largest, squared_difference == 0 ? 0 : std::sqrt(squared_difference / squared_reference)};
}

}  // namespace vknorm::compare
