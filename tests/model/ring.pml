/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * include/hprof/ring.h and its callers in kmod/sample.c and kmod/stream.c: a writer, NMIs that may
 * interrupt it between any two steps, and a reader on another CPU. Each shared load or store is a
 * step. Memory is sequentially consistent, so this checks the order of the steps and not the
 * barriers that keep it. A record takes one slot. Each BREAK_ macro puts in one fault.
 */
#define SLOTS 2
#define WRITES 1
#define NMIS 2
#define READS 2
#define LAST_TIME 1 /* times are only compared, so two show any disorder */

typedef record { byte number; byte time };

record slots[SLOTS];
bool entered, deferred, waiting;
byte head, tail, time_ns, promised_ns, watermark_ns;

byte clock;
bool in_nmi;

/* What the checks know, and the protocol does not. */
byte writers, offered, lost;

/* The clock may have advanced since any earlier look. */
inline read_clock(now)
{
	atomic {
		if
		:: clock < LAST_TIME -> clock++
		:: true
		fi;
		now = clock
	}
}

inline at_least(value, floor)
{
	value = (value < floor -> floor : value)
}

inline enter()
{
	read_clock(now);
#ifdef BREAK_WRITER_PROMISE
	at_least(now, promised_ns);
	atomic { entered = true; writers++; assert(writers == 1) }
#else
	atomic { entered = true; writers++; assert(writers == 1) }
	at_least(now, promised_ns);
#endif
	atomic { at_least(now, time_ns); time_ns = now; now = 0 }
}

inline fill(position)
{
	atomic { slots[position % SLOTS].number = position + 1; slots[position % SLOTS].time = time_ns }
}

inline store()
{
	if
	:: head - tail == SLOTS -> lost++
	:: else ->
#ifdef BREAK_COMMIT
		head++;
		fill((head - 1))
#else
		fill(head);
		head++
#endif
	fi
}

/* hprof_leave_ring() */
inline leave()
{
	do
	::
#ifdef BREAK_LEAVE
		pending = deferred;
		atomic { entered = false; writers-- }
#else
		atomic { entered = false; writers-- }
		pending = deferred;
#endif
		if
		:: !pending -> break
		:: else -> atomic { deferred = false; pending = false }
		fi;
		enter();
		if
		:: waiting -> store(); waiting = false
		:: else
		fi
	od
}

active proctype writer() provided (!in_nmi)
{
	byte now, left = WRITES;
	bool pending;

	do
	:: atomic { left -> left--; offered++ }
		enter();
		store();
		leave();
		/* No sample is left for a writer that may never come. */
		assert(offered == head + lost)
	:: else -> break
	od
}

active proctype nmi()
{
	byte now, left = NMIS;
	bool pending;

end:	do
	:: atomic { left -> left--; offered++; in_nmi = true }
		if
#ifndef BREAK_NESTING
		:: entered && waiting -> lost++
		:: entered && !waiting -> atomic { waiting = true; deferred = true }
#endif
		:: else -> enter(); store(); leave()
		fi;
		in_nmi = false
	od
}

/* Records come once each and in order, and neither they nor the watermarks go back in time. */
inline deliver(position)
{
	assert(slots[position % SLOTS].number == position + 1);
	assert(slots[position % SLOTS].time >= seen_ns);
	seen_ns = slots[position % SLOTS].time
}

active proctype reader()
{
	byte now, last_ns, end, next, seen_ns, left = READS;
	bool was_entered;

	do
	:: atomic { left -> left-- }
		/* hprof_ring_peek() */
		read_clock(now);
#ifdef BREAK_READER_PROMISE
		was_entered = entered;
		promised_ns = now;
#else
		promised_ns = now;
		was_entered = entered;
#endif
		do
		:: last_ns = time_ns;
			end = head;
			if
#ifndef BREAK_SNAPSHOT
			:: last_ns != time_ns
#endif
			:: else -> break
			fi
		od;
		atomic {
			now = (was_entered -> 0 : now);
			at_least(watermark_ns, now);
			at_least(watermark_ns, last_ns);
			now = 0; last_ns = 0; was_entered = false
		}

		/* drain(), whose buffer may be full after any record. */
#ifdef BREAK_RECYCLE
		tail = end;
#endif
		do
		:: atomic { next < end -> deliver(next); next++ }
		:: next < end && next > tail -> break
		:: atomic { next == end -> assert(watermark_ns >= seen_ns); seen_ns = watermark_ns }
			break
		od;
		atomic { tail = next; end = 0 }
	:: else -> break
	od
}
