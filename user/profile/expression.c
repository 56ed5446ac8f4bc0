// SPDX-License-Identifier: GPL-2.0-only
/* Operator precedence with a stack of waiting operators, so nothing recurses. */
#include "profile/expression.h"

#include <ctype.h>
#include <math.h>
#include <stdbool.h>
#include <string.h>

#define SPACES " \t\r\n"
#define OPEN '('

struct parser {
	const char *at;
	struct expression *formula;
	int waiting[EXPRESSION_MAX_STEPS]; /* operations, and OPEN */
	size_t waiting_count, depth;
};

static struct error *too_long(void)
{
	return error_new("it has more than the limit of %d terms and operators",
			 EXPRESSION_MAX_STEPS);
}

static struct error *expected(const struct parser *parser, const char *what)
{
	if (!*parser->at)
		return error_new("%s is missing at its end", what);
	return error_new("%s is missing before '%.20s'", what, parser->at);
}

static struct error *emit(struct parser *parser, struct expression_step step)
{
	if (parser->formula->step_count == EXPRESSION_MAX_STEPS)
		return too_long();
	parser->formula->steps[parser->formula->step_count++] = step;
	return NULL;
}

static struct error *postpone(struct parser *parser, int operation)
{
	if (parser->waiting_count == EXPRESSION_MAX_STEPS)
		return too_long();
	parser->waiting[parser->waiting_count++] = operation;
	parser->at++;
	return NULL;
}

static int precedence(int operation)
{
	switch (operation) {
	case OPEN:
		return 0;
	case EXPRESSION_ADD:
	case EXPRESSION_SUBTRACT:
		return 1;
	case EXPRESSION_NEGATE:
		return 3;
	default:
		return 2;
	}
}

static struct error *emit_waiting(struct parser *parser, int least_precedence)
{
	while (parser->waiting_count &&
	       precedence(parser->waiting[parser->waiting_count - 1]) >= least_precedence)
		TRY(emit(parser, (struct expression_step){
					 .operation = parser->waiting[--parser->waiting_count] }));
	return NULL;
}

static bool is_in_name(char character)
{
	return isalnum((unsigned char)character) || character & 0x80 ||
	       (character && strchr("_.:#", character));
}

/* A hyphen inside a word belongs to it, as in cache-misses. */
static size_t name_length(const char *text)
{
	size_t length = 0;

	while (is_in_name(text[length]) ||
	       (length && text[length] == '-' && is_in_name(text[length + 1])))
		length++;
	return length;
}

static struct error *take_term(struct parser *parser)
{
	struct expression_step step = { EXPRESSION_EVENT, .event = parser->at };
	const char *end;

	if (isdigit((unsigned char)*parser->at) || *parser->at == '.') {
		step = (struct expression_step){ EXPRESSION_NUMBER,
						 .number = strtod(parser->at, (char **)&end) };
		if (!isfinite(step.number))
			return error_new("the number at '%.20s' is too large", parser->at);
	} else if (*parser->at == '"' || *parser->at == '\'') {
		end = strchr(++step.event, *parser->at);
		if (!end)
			return error_new("the quote at %.20s is not closed", parser->at);
		step.event_length = end++ - step.event;
	} else {
		step.event_length = name_length(parser->at);
		end = parser->at + step.event_length;
	}
	if (end == parser->at)
		return expected(parser, "an event or a number");
	parser->at = end;
	return emit(parser, step);
}

static char next_character(struct parser *parser)
{
	parser->at += strspn(parser->at, SPACES);
	return *parser->at;
}

/* With the signs and parentheses around it. */
static struct error *take_operand(struct parser *parser)
{
	while (next_character(parser) == OPEN || *parser->at == '-') {
		if (*parser->at == OPEN && ++parser->depth > EXPRESSION_MAX_DEPTH)
			return error_new("it nests more than the limit of %d parentheses",
					 EXPRESSION_MAX_DEPTH);
		TRY(postpone(parser, *parser->at == OPEN ? OPEN : EXPRESSION_NEGATE));
	}
	TRY(take_term(parser));
	for (; next_character(parser) == ')'; parser->at++) {
		if (!parser->depth--)
			return error_new("a ')' has no '('");
		TRY(emit_waiting(parser, 1));
		parser->waiting_count--;
	}
	return NULL;
}

static struct error *take_expression(struct parser *parser)
{
	TRY(take_operand(parser));
	while (*parser->at) {
		if (!strchr("+-*/", *parser->at))
			return expected(parser, "one of + - * /");
		TRY(emit_waiting(parser, precedence(*parser->at)));
		TRY(postpone(parser, *parser->at));
		TRY(take_operand(parser));
	}
	return parser->depth ? expected(parser, "a ')'") : emit_waiting(parser, 1);
}

struct error *expression_parse(const char *text, struct expression *formula)
{
	struct parser parser = { .formula = formula };

	text += strspn(text, SPACES);
	*formula = (struct expression){ .name = text, .name_length = strcspn(text, "=") };
	if (!formula->name_length || !text[formula->name_length])
		return error_new("it needs a name and a formula, as in ipc=instructions/cycles");
	parser.at = text + formula->name_length + 1;
	while (strchr(SPACES, text[formula->name_length - 1]))
		formula->name_length--;
	next_character(&parser);
	formula->text = parser.at;
	return take_expression(&parser);
}

static double combine(enum expression_operation operation, double left, double right)
{
	switch (operation) {
	case EXPRESSION_ADD:
		return left + right;
	case EXPRESSION_SUBTRACT:
		return left - right;
	case EXPRESSION_MULTIPLY:
		return left * right;
	default:
		return right == 0 ? NAN : left / right;
	}
}

double expression_evaluate(const struct expression *formula, const double *values)
{
	double stack[EXPRESSION_MAX_STEPS + 1] = { 0 }, *top = stack;

	for (size_t i = 0; i < formula->step_count; i++) {
		const struct expression_step *step = &formula->steps[i];

		if (step->operation == EXPRESSION_NUMBER) {
			*++top = step->number;
		} else if (step->operation == EXPRESSION_EVENT) {
			*++top = values[step->column];
		} else if (step->operation == EXPRESSION_NEGATE) {
			*top = 0 - *top;
		} else {
			top--;
			*top = combine(step->operation, top[0], top[1]);
		}
		if (!isfinite(*top))
			return NAN;
	}
	return *top;
}
