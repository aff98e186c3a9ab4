// Small random nets for load_param: norms in every spelling, with every neighbour.
#pragma once

#include "random_graph.h"

namespace vknorm::test {

struct RandomScript {
  std::string script;
  std::map<std::string, Dims> inputs;
  int norms = 0;  ///< That must run in a fusion, unless a blob is kept or the device is narrowed.
};

RandomScript random_script(Dice& dice);

}  // namespace vknorm::test
