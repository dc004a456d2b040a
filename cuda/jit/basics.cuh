// The start of every generated kernel: what NVRTC lacks of the C library's headers.
#ifdef __CUDACC_RTC__
typedef unsigned char uint8_t;
typedef short int16_t;
typedef unsigned short uint16_t;
typedef int int32_t;
typedef unsigned uint32_t;
typedef long long int64_t;
typedef unsigned long long uint64_t;
#define INT16_MIN (-0x8000)
#define INT16_MAX 0x7FFF
#define INT32_MIN (-INT32_MAX - 1)
#define INT32_MAX 0x7FFFFFFF
#define INT64_MAX 0x7FFFFFFFFFFFFFFFLL
#define UINT8_MAX 0xFF
#define UINT16_MAX 0xFFFF
#define UINT64_C(number) number##ULL
#endif
