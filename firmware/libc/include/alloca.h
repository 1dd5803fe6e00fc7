/* Memory on the stack. */
#ifndef LEAKBENCH_ALLOCA_H
#define LEAKBENCH_ALLOCA_H

#define alloca(bytes) __builtin_alloca(bytes)

#endif
