// SPDX-License-Identifier: GPL-2.0-only
/* The calls that send or receive one message. Those of a null peer leave no event. */
#include "runtime/pmpi/requests.h"
#include "runtime/pmpi/shapes.h"

/* Of either, `message.communicator` is 0 if there is none. */
struct transfer {
	struct operation send, receive;
	MPI_Status status;
};

_Static_assert(sizeof(MPI_Message) == sizeof(MPI_Request), "one table has both");

/* What MPI will refuse for its arguments is no message. */
static struct operation describe_send(const struct visit *visit, const struct communicator *over)
{
	const int rank = ARGUMENT(int, visit, DESTINATION), tag = ARGUMENT(int, visit, TAG);
	const int64_t count = count_argument(visit, SEND_COUNT);
	MPI_Datatype type = ARGUMENT(MPI_Datatype, visit, SEND_TYPE);
	struct operation send = { .kind = OPERATION_SEND };

	if (over && rank >= 0 && rank < over->peer_count && tag >= 0 && count >= 0 &&
	    (!count || type != mpi.no_type))
		send.message = (struct hprof_message){
			.communicator = over->identity,
			.sent = bytes_of(count, type),
			.peer = communicator_peer(over, rank),
			.tag = tag,
		};
	return send;
}

static struct operation describe_receive(const struct visit *visit, struct communicator *over)
{
	struct operation receive = { .kind = OPERATION_RECEIVE, .message.peer = HPROF_NO_RANK };

	if (over && ARGUMENT(int, visit, SOURCE) != MPI_PROC_NULL) {
		receive.communicator = communicator_hold(over);
		receive.message.communicator = over->identity;
	}
	return receive;
}

static struct communicator *communicator_argument(const struct visit *visit)
{
	return communicator_of(ARGUMENT(MPI_Comm, visit, COMM));
}

static void ask_for_status(struct visit *visit, struct transfer *transfer)
{
	if (has(visit, STATUS) && ARGUMENT(MPI_Status *, visit, STATUS) == MPI_STATUS_IGNORE)
		WORD(visit, STATUS) = (word)&transfer->status;
}

void before_transfer(struct visit *visit)
{
	struct transfer *transfer = NOTES(struct transfer, visit);
	struct communicator *over = communicator_argument(visit);
	struct operation *send = &transfer->send, *receive = &transfer->receive;
	const bool blocks = !has(visit, NEW_REQUEST);

	send->message.communicator = receive->message.communicator = 0;
	if (has(visit, SOURCE))
		*receive = describe_receive(visit, over);
	if (has(visit, DESTINATION))
		*send = describe_send(visit, over);
	if (receive->message.communicator && !blocks) {
		receive->message.request = requests_next_number();
		operation_emit_start(receive);
	}
	if (send->message.communicator) {
		send->message.request = blocks ? 0 : requests_next_number();
		operation_emit_start(send);
	}
	ask_for_status(visit, transfer);
}

static void end_or_post(const struct visit *visit, const struct operation *operation)
{
	if (!operation->message.communicator)
		return;
	if (!visit->result && has(visit, NEW_REQUEST)) {
		requests_post(*ARGUMENT(MPI_Request *, visit, NEW_REQUEST), operation);
		return;
	}
	if (visit->result)
		operation_emit_failure(operation);
	else if (operation->kind == OPERATION_RECEIVE)
		operation_emit_end(operation, ARGUMENT(MPI_Status *, visit, STATUS));
	communicator_release(operation->communicator);
}

void after_transfer(struct visit *visit)
{
	const struct transfer *transfer = NOTES(struct transfer, visit);

	end_or_post(visit, &transfer->send);
	end_or_post(visit, &transfer->receive);
}

void after_persistent(struct visit *visit)
{
	if (visit->result)
		return;

	struct communicator *over = communicator_argument(visit);
	struct operation operation =
		has(visit, SOURCE) ? describe_receive(visit, over) : describe_send(visit, over);

	operation.is_persistent = true;
	requests_add(HANDLE_REQUEST, (word)*ARGUMENT(MPI_Request *, visit, NEW_REQUEST),
		     &operation);
}

/* The probe decides which message it is, so that is where the receive is posted. */
void after_match(struct visit *visit)
{
	if (visit->result || (has(visit, FLAG) && !*ARGUMENT(int *, visit, FLAG)))
		return;

	struct operation receive = describe_receive(visit, communicator_argument(visit));

	if (!receive.communicator)
		return;
	receive.message.request = requests_next_number();
	operation_emit_start(&receive);
	requests_add(HANDLE_MESSAGE, (word)*ARGUMENT(MPI_Message *, visit, MESSAGE), &receive);
}

void before_matched(struct visit *visit)
{
	struct transfer *transfer = NOTES(struct transfer, visit);
	const MPI_Message *message = ARGUMENT(MPI_Message *, visit, MESSAGE);

	if (!message || !requests_remove(HANDLE_MESSAGE, (word)*message, &transfer->receive))
		transfer->receive.message.communicator = 0;
	ask_for_status(visit, transfer);
}

void after_matched(struct visit *visit)
{
	end_or_post(visit, &NOTES(struct transfer, visit)->receive);
}
