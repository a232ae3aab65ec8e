# cmake -DINPUTS=FILE... -DOUTPUT=FILE -P Digest.cmake
#
# Writes a short text that changes whenever one of the files does.
foreach(input ${INPUTS})
  file(SHA1 ${input} digest)
  string(APPEND digests ${digest})
endforeach()
string(SHA1 digest "${digests}")
file(WRITE ${OUTPUT} ${digest})
