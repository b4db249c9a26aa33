#include "rendering/words.hpp"

#include "tests/fuzz/target.hpp"

using namespace mcd::rendering;

void fuzz(std::string_view input) {
  const std::vector<std::string> arguments = split_kernel_arguments(input);
  std::string line;
  for (const std::string& argument : arguments) {
    require(!argument.empty(), "no argument is empty");
    line += ' ' + argument;
  }
  require(split_kernel_arguments(line) == arguments, "joining and splitting again changes nothing");
}
