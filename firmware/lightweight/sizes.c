/* Only preprocessed, to read the sizes in api.h as the compiler does. */
#include <api.h>

lb_size("CRYPTO_KEYBYTES", CRYPTO_KEYBYTES);
lb_size("CRYPTO_NPUBBYTES", CRYPTO_NPUBBYTES);
lb_size("CRYPTO_NSECBYTES", CRYPTO_NSECBYTES);
lb_size("CRYPTO_ABYTES", CRYPTO_ABYTES);
lb_size("CRYPTO_BYTES", CRYPTO_BYTES);
