#pragma once

#include <ctime>
#include <string>

#include "exec/init/territory.h"

namespace arbor::init {

// A moment that is later than every change to a file so far, and no later than any to come.
timespec mark_file_time();

// The files in the job's watched folders that have changed since `mark`, in the form that Report describes.
std::string files_written_since(timespec mark, const Job& job, const Territory& territory);

}  // namespace arbor::init
