# What users install: the shared libraries, the command and the Python module.
