# cmake -DINPUT=FILE -DOUTPUT=FILE.cpp -DNAME=function -P Embed.cmake
#
# Writes a function in the namespace burnish that gives the bytes of a file.
file(READ ${INPUT} bytes HEX)
string(REGEX REPLACE "(..)" "\\\\x\\1" bytes "${bytes}")
file(WRITE ${OUTPUT} "#include <string_view>
namespace burnish {
std::string_view ${NAME}() {
  static constexpr char kBytes[] = \"${bytes}\";
  return {kBytes, sizeof(kBytes) - 1};
}
}
")
