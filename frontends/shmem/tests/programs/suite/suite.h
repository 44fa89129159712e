#include "../check.h"

// The specification's types, as X(name, type).
#define BITWISE_TYPES(X) \
    X(_uint, unsigned) X(_ulong, unsigned long) X(_ulonglong, unsigned long long) X(_int32, int32_t) X(_int64, int64_t) \
    X(_uint32, uint32_t) X(_uint64, uint64_t)
#define ATOMIC_TYPES(X) BITWISE_TYPES(X) X(_int, int) X(_long, long) X(_longlong, long long) X(_size, size_t) X(_ptrdiff, ptrdiff_t)
#define EXTENDED_TYPES(X) ATOMIC_TYPES(X) X(_float, float) X(_double, double)
#define WAIT_TYPES(X) ATOMIC_TYPES(X) X(_short, short) X(_ushort, unsigned short)
#define INTEGER_TYPES(X) \
    WAIT_TYPES(X) X(_char, char) X(_schar, signed char) X(_uchar, unsigned char) X(_int8, int8_t) X(_int16, int16_t) \
    X(_uint8, uint8_t) X(_uint16, uint16_t)
#define REAL_TYPES(X) INTEGER_TYPES(X) X(_float, float) X(_double, double) X(_longdouble, long double)
#define NUMBER_TYPES(X) REAL_TYPES(X) X(_complexf, float _Complex) X(_complexd, double _Complex)

// Symmetric memory: each family of calls runs on the heap and on static data.
enum { ROOM = 1 << 18 };
extern void *room;
// Zeroes its start, between two barriers.
void clear_room(void);

void transfers(void), atomics(void), waits(void), collectives(void), heap(void), teams(void), extensions(void);
