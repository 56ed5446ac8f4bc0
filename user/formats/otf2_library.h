/* SPDX-License-Identifier: GPL-2.0-only */
/* libotf2, which is loaded when it is first needed. A build without its headers has no OTF2. */
#pragma once

#include <hprof/trace.h>

#include "base/error.h"

#if __has_include(<otf2/otf2.h>)
#include <otf2/otf2.h>
#endif

#if defined(OTF2_VERSION_MAJOR) && OTF2_VERSION_MAJOR >= 3
#define HAVE_OTF2 1
#else
#define HAVE_OTF2 0
#endif

#define OTF2_ANCHOR_SUFFIX ".otf2"

/* The attributes of ENTER and LEAVE that carry what only hprof knows. */
#define OTF2_ITERATION_NAME "hprof::iteration"
#define OTF2_CUT_NAME "hprof::cut"

/* The error says what to install. */
MUST_CHECK struct error *otf2_load(void);

#if HAVE_OTF2

/* clang-format off */
#define OTF2_DEFINITIONS_READ(F) \
	F(Attribute) F(CallingContext) F(ClockProperties) F(Comm) F(Group) F(InterComm) \
	F(Location) F(LocationGroup) F(MetricClass) F(MetricMember) F(Region) F(String) \
	F(SystemTreeNode)

#define OTF2_EVENTS_WRITTEN(F) \
	F(Enter) F(Leave) F(MeasurementOnOff) F(MpiCollectiveBegin) F(MpiCollectiveEnd) \
	F(MpiIrecv) F(MpiIrecvRequest) F(MpiIsend) F(MpiIsendComplete) F(MpiRecv) \
	F(MpiRequestCancelled) F(MpiSend) F(NonBlockingCollectiveComplete) \
	F(NonBlockingCollectiveRequest)

#define OTF2_EVENTS_READ(F) \
	OTF2_EVENTS_WRITTEN(F) F(CallingContextEnter) F(CallingContextLeave) F(Metric) \
	F(MpiRequestTest) F(ProgramBegin) F(ProgramEnd)

#define OTF2_OTHER_FUNCTIONS(F) \
	F(Archive_Close) F(Archive_CloseDefFiles) F(Archive_CloseDefWriter) \
	F(Archive_CloseEvtFiles) F(Archive_CloseEvtWriter) \
	F(Archive_GetDefWriter) F(Archive_GetEvtWriter) F(Archive_GetGlobalDefWriter) \
	F(Archive_Open) F(Archive_OpenDefFiles) F(Archive_OpenEvtFiles) \
	F(Archive_SetCreator) F(Archive_SetFlushCallbacks) F(Archive_SetMemoryCallbacks) \
	F(Archive_SetSerialCollectiveCallbacks) F(AttributeList_AddUint64) F(AttributeList_Delete) \
	F(AttributeList_GetUint64) F(AttributeList_New) F(AttributeList_TestAttributeByID) \
	F(Error_GetDescription) F(Error_RegisterCallback) F(EvtReaderCallbacks_Delete) \
	F(EvtReaderCallbacks_New) F(EvtWriter_GetNumberOfEvents) \
	F(GlobalDefReaderCallbacks_Delete) F(GlobalDefReaderCallbacks_New) \
	F(GlobalDefWriter_WriteAttribute) F(GlobalDefWriter_WriteClockProperties) \
	F(GlobalDefWriter_WriteComm) F(GlobalDefWriter_WriteGroup) F(GlobalDefWriter_WriteLocation) \
	F(GlobalDefWriter_WriteLocationGroup) F(GlobalDefWriter_WriteParadigm) \
	F(GlobalDefWriter_WriteRegion) F(GlobalDefWriter_WriteString) \
	F(GlobalDefWriter_WriteSystemTreeNode) F(Reader_Close) F(Reader_CloseDefReader) \
	F(Reader_CloseEvtReader) F(Reader_GetCreator) F(Reader_GetDefReader) F(Reader_GetEvtReader) \
	F(Reader_GetGlobalDefReader) F(Reader_GetNumberOfGlobalDefinitions) F(Reader_Open) \
	F(Reader_OpenDefFiles) F(Reader_OpenEvtFiles) F(Reader_ReadGlobalDefinitions) \
	F(Reader_ReadLocalDefinitions) F(Reader_ReadLocalEvents) F(Reader_RegisterEvtCallbacks) \
	F(Reader_RegisterGlobalDefCallbacks) F(Reader_SelectLocation) \
	F(Reader_SetSerialCollectiveCallbacks)

/* Applies OTF2_EACH() to the name of every function, which lacks its OTF2_. */
#define OTF2_EACH_DEFINITION(name) OTF2_EACH(GlobalDefReaderCallbacks_Set##name##Callback)
#define OTF2_EACH_READ(name) OTF2_EACH(EvtReaderCallbacks_Set##name##Callback)
#define OTF2_EACH_WRITTEN(name) OTF2_EACH(EvtWriter_##name)
#define OTF2_FUNCTIONS \
	OTF2_DEFINITIONS_READ(OTF2_EACH_DEFINITION) OTF2_EVENTS_READ(OTF2_EACH_READ) \
	OTF2_EVENTS_WRITTEN(OTF2_EACH_WRITTEN) OTF2_OTHER_FUNCTIONS(OTF2_EACH)
/* clang-format on */

extern struct otf2_library {
#define OTF2_EACH(name) __typeof__(OTF2_##name) *name; /* NOLINT(bugprone-macro-parentheses) */
	OTF2_FUNCTIONS
#undef OTF2_EACH
} otf2;

/* The library's first complaint since the last call of this, or "". Valid until its next one. */
const char *otf2_take_complaint(void);

/* One that OTF2 has no name for is OTF2_COLLECTIVE_OP_ALLOCATE. */
OTF2_CollectiveOp otf2_operation(enum hprof_collective operation);
enum hprof_collective otf2_own_operation(OTF2_CollectiveOp operation);

#endif
