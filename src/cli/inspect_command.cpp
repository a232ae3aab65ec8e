// `burnish inspect`: what a model holds.
#include "cli/commands.h"
#include "cli/terminal.h"
#include "ir/text.h"
#include "optimize/source.h"
#include "optimize/words.h"

namespace burnish::cli {

void inspect_command(const Arguments& arguments) {
  if (arguments.graph) {
    const OpenedSource source = open_source(arguments.source(), arguments.options);
    return print(visible_lines(to_text(source.recipe.graph)));
  }
  const ModelInfo info = inspect(arguments.source(), arguments.options);
  print(arguments.json ? info.to_json() : info.to_text());
}

}  // namespace burnish::cli
