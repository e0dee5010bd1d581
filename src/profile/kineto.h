#pragma once

#include "base/byte_stream.h"
#include "profile/readers.h"

namespace arbor {

// A PyTorch/Kineto or other Chrome trace, of any size. `start` is what has been taken from `rest` already.
// Where it has GPU work only that counts; otherwise the host's events do, by self time.
ParsedProfile read_trace(std::string start, ByteStream& rest);

}  // namespace arbor
