/* Loading and running offline models from C, or from any language that can call it.
 *
 * A function that can fail returns a status, and burnish_last_error() then says why. Threads may
 * share a model; a context is for one thread at a time. */
#ifndef BURNISH_C_API_H
#define BURNISH_C_API_H

#include <stddef.h> /* NOLINT(modernize-deprecated-headers) */
#include <stdint.h> /* NOLINT(modernize-deprecated-headers) */

#include "burnish/export.h"
#include "burnish/version.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum burnish_status {
  BURNISH_OK = 0,
  BURNISH_ERROR = 1,         /* A bad model, data or argument, or too little memory. */
  BURNISH_UNSUPPORTED = 2,   /* A valid request that this release cannot serve. */
  BURNISH_INTERNAL_ERROR = 3 /* A bug in Burnish. */
} burnish_status;

/* An element type. The numbers are ONNX's. */
typedef int32_t burnish_dtype;
enum {
  BURNISH_FLOAT32 = 1,
  BURNISH_UINT8 = 2,
  BURNISH_INT8 = 3,
  BURNISH_UINT16 = 4,
  BURNISH_INT16 = 5,
  BURNISH_INT32 = 6,
  BURNISH_INT64 = 7,
  BURNISH_BOOL = 9,
  BURNISH_FLOAT16 = 10,
  BURNISH_FLOAT64 = 11,
  BURNISH_UINT32 = 12,
  BURNISH_UINT64 = 13,
  BURNISH_BFLOAT16 = 16
};

typedef struct burnish_model burnish_model;
typedef struct burnish_context burnish_context;

/* A view of a dense row-major tensor, whose elements are aligned to their size. */
typedef struct burnish_tensor {
  burnish_dtype dtype;
  int32_t rank;
  const int64_t* shape;
  const void* data;
} burnish_tensor;

/* One of a model's inputs or outputs. Its pointers last as long as the model. */
typedef struct burnish_tensor_info {
  const char* name;
  burnish_dtype dtype;
  int32_t rank;         /* -1 if it is open. */
  const int64_t* shape; /* -1 where a size is open. */
} burnish_tensor_info;

/* The library's release. BURNISH_VERSION is the header's. */
BURNISH_API const char* burnish_version(void);
/* The message of this thread's latest failure, or "". It lasts until the thread's next failure. */
BURNISH_API const char* burnish_last_error(void);
/* In bytes; 0 if `dtype` is no element type. */
BURNISH_API size_t burnish_dtype_size(burnish_dtype dtype);

/* `threads` is the most that one run uses; 0 means the count that the model was tuned with. Sets
 * `*model` to NULL on failure. */
BURNISH_API burnish_status burnish_model_load(const char* path, int threads, burnish_model** model);
/* Accepts NULL. The model's contexts stay usable. */
BURNISH_API void burnish_model_free(burnish_model* model);

/* These three give 0 for NULL. */
BURNISH_API size_t burnish_model_input_count(const burnish_model* model);
BURNISH_API size_t burnish_model_output_count(const burnish_model* model);
BURNISH_API int burnish_model_threads(const burnish_model* model);

BURNISH_API burnish_status burnish_model_input(const burnish_model* model, size_t index,
                                               burnish_tensor_info* info);
BURNISH_API burnish_status burnish_model_output(const burnish_model* model, size_t index,
                                                burnish_tensor_info* info);
/* What the user should be told once, such as that the model was tuned for another CPU. NULL past
 * the last warning. */
BURNISH_API const char* burnish_model_warning(const burnish_model* model, size_t index);

/* Sets `*context` to NULL on failure. */
BURNISH_API burnish_status burnish_context_create(const burnish_model* model,
                                                  burnish_context** context);
/* Accepts NULL. */
BURNISH_API void burnish_context_free(burnish_context* context);

/* Inputs and outputs are in the model's order, and the counts must be the model's. An input of
 * another element type is converted if that loses nothing but float precision.
 *
 * Fills `outputs` with views of the context's memory. They last until the context is reset, freed
 * or run again, and may be the inputs of that next run. */
BURNISH_API burnish_status burnish_context_run(burnish_context* context,
                                               const burnish_tensor* inputs, size_t input_count,
                                               burnish_tensor* outputs, size_t output_count);
/* Starts afresh, and frees the working memory. */
BURNISH_API burnish_status burnish_context_reset(burnish_context* context);

#ifdef __cplusplus
}
#endif

#endif
