// SPDX-License-Identifier: GPL-2.0-only
/*
 * Loops of known shape. "loop NAME" marks a loop's line, and "in ..." a line with the loops and
 * inlined calls that lie around it. Nothing here is run.
 */
#define INLINE static inline __attribute__((always_inline))
#define APART __attribute__((noinline))

void abort(void) __attribute__((noreturn));
int next(void);
void use(int value);
void complain(int value) __attribute__((cold));
void (*volatile handler)(int);
volatile int sink;

#ifndef __PIC__ /* then there is no stub to name it */
APART __attribute__((weak)) void abort(void)
{
	__builtin_trap();
}
#endif

APART void axpy(int n, double a, const double *x, double *y)
{
	for (int i = 0; i < n; i++) /* loop axpy */
		y[i] += a * x[i];   /* in axpy */
}

APART void product(int n, const double *a, const double *b, double *c)
{
	for (int i = 0; i < n; i++) {	      /* loop i */
		for (int k = 0; k < n; k++) { /* loop k */
			double factor = a[i * n + k];

			for (int j = 0; j < n; j++)		       /* loop j */
				c[i * n + j] += factor * b[k * n + j]; /* in i k j */
		}
		use(i); /* in i */
	}
}

INLINE void repeat(int n)
{
	for (int i = 0; i < n; i++) /* loop repeat */
		use(i);		    /* in rounds repeat() repeat */
}

INLINE void step(int i)
{
	use(i + 1); /* in steps step() */
	use(i + 2);
	use(i + 3);
	use(i + 4);
}

APART void inlining(int n)
{
	for (int round = 0; round < n; round++) { /* loop rounds */
		repeat(next());
		use(round); /* in rounds */
	}
	for (int i = 0; i < n; i++) /* loop steps */
		step(i);
	use(-1); /* in */
}

APART void searching(void)
{
	int value;

	while ((value = next())) { /* loop search */
		if (value == 7)
			continue;
		if (value < 0)
			break;
		use(value); /* in search */
	}
	sink = 1; /* in */
}

APART void switches(int n)
{
	switch (next()) {
	case 0:
		use(10); /* in */
		break;
	case 1:
		sink = 11;
		break;
	case 2:
		sink = next();
		break;
	case 3:
		use(sink);
		break;
	case 4:
		sink += 14;
		break;
	case 5:
		sink *= 15; /* in */
		break;
	}
	for (int i = 0; i < n; i++) { /* loop cases */
		switch (next()) {
		case 0:
			sink = 20; /* in cases */
			break;
		case 1:
			sink ^= 21; /* in cases */
			__attribute__((fallthrough));
		case 2:
			use(22);
			break;
		case 3:
			sink = next();
			break;
		case 4:
			sink *= 24; /* in cases */
			break;
		case 5:
			sink -= i;
			break;
		}
	}
}

APART __attribute__((noreturn)) static void give_up(int value)
{
	use(value);
	abort();
}

APART void checked(int n)
{
	if (n == 1)
		use(next());
	for (int i = 0; i < n; i++) { /* loop checks */
		int value = next();

		if (value == 1)
			abort(); /* in */
		if (value == 2)
			give_up(i); /* in */
		if (value == 3)
			complain(i); /* in checks */
		use(value);
	}
	if (next())
		abort();
}

APART void tail_calls(int n)
{
	if (n > 1) {
		use(n); /* in */
		handler(n);
	} else {
		checked(n); /* in */
	}
}
