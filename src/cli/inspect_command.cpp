// `burnish inspect`: what a model holds.
#include "cli/commands.h"
#include "cli/terminal.h"
#include "ir/text.h"
#include "optimize/source.h"
#include "optimize/words.h"

namespace burnish::cli {

void inspect_command(const Arguments& arguments) {
  if (arguments.graph) {
    return print(visible_lines(to_text(open_source(arguments.model).recipe.graph)));
  }
  const ModelInfo info = inspect(arguments.model);
  print(arguments.json ? info.to_json() : info.to_text());
}

}  // namespace burnish::cli
