/* The codes have newlib's values. */
#ifndef LEAKBENCH_ERRNO_H
#define LEAKBENCH_ERRNO_H

extern int errno;

#define EPERM 1
#define ENOENT 2
#define EINTR 4
#define EIO 5
#define EAGAIN 11
#define ENOMEM 12
#define EFAULT 14
#define EBUSY 16
#define EINVAL 22
#define ENOSPC 28
#define EDOM 33
#define ERANGE 34
#define EBADMSG 77
#define ENOSYS 88
#define ENOTSUP 134
#define EILSEQ 138
#define EOVERFLOW 139

#endif
