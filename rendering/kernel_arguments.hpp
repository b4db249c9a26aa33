#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace mcd::rendering {

// Splits on ASCII white space outside double quotes. Quotes, order and duplicates are kept.
std::vector<std::string> split_kernel_arguments(std::string_view line);

}  // namespace mcd::rendering
