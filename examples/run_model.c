/* Loads an offline model and runs it on zeros, with the runtime library alone. */
#include <burnish/c_api.h>
#include <stdio.h>
#include <stdlib.h>

static void check(burnish_status status) {
  if (status == BURNISH_OK) return;
  fprintf(stderr, "error: %s\n", burnish_last_error());
  exit(1);
}

static void* zeroed(size_t count, size_t size) {
  void* block = calloc(count > 0 ? count : 1, size);
  if (block) return block;
  fputs("error: out of memory\n", stderr);
  exit(1);
}

/* Open sizes are taken as 1. */
static burnish_tensor zeros_for(burnish_tensor_info info) {
  const int32_t rank = info.rank < 0 ? 0 : info.rank;
  int64_t* shape = zeroed(rank, sizeof(*shape));
  size_t count = 1;
  for (int32_t axis = 0; axis < rank; ++axis) {
    shape[axis] = info.shape[axis] < 0 ? 1 : info.shape[axis];
    count *= shape[axis];
  }
  return (burnish_tensor){info.dtype, rank, shape, zeroed(count, burnish_dtype_size(info.dtype))};
}

static void print(const char* name, burnish_tensor tensor) {
  int64_t count = 1;
  for (int32_t axis = 0; axis < tensor.rank; ++axis) count *= tensor.shape[axis];
  printf("%s: %lld elements", name, (long long)count);
  if (tensor.dtype == BURNISH_FLOAT32 && count > 0) {
    printf(", the first %g", *(const float*)tensor.data);
  }
  putchar('\n');
}

int main(int argc, char** argv) {
  if (argc != 2) {
    fputs("usage: run_model MODEL.burnish\n", stderr);
    return 2;
  }
  burnish_model* model;
  check(burnish_model_load(argv[1], 0, &model));
  for (size_t i = 0; burnish_model_warning(model, i); ++i) {
    fprintf(stderr, "warning: %s\n", burnish_model_warning(model, i));
  }

  const size_t input_count = burnish_model_input_count(model);
  const size_t output_count = burnish_model_output_count(model);
  burnish_tensor* inputs = zeroed(input_count, sizeof(*inputs));
  burnish_tensor* outputs = zeroed(output_count, sizeof(*outputs));
  burnish_tensor_info info;
  for (size_t i = 0; i < input_count; ++i) {
    check(burnish_model_input(model, i, &info));
    inputs[i] = zeros_for(info);
  }

  burnish_context* context;
  check(burnish_context_create(model, &context));
  check(burnish_context_run(context, inputs, input_count, outputs, output_count));
  for (size_t i = 0; i < output_count; ++i) {
    check(burnish_model_output(model, i, &info));
    print(info.name, outputs[i]);
  }

  for (size_t i = 0; i < input_count; ++i) {
    free((void*)inputs[i].shape);
    free((void*)inputs[i].data);
  }
  free(inputs);
  free(outputs);
  burnish_context_free(context);
  burnish_model_free(model);
  return 0;
}
