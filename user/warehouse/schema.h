/* SPDX-License-Identifier: GPL-2.0-only */
/* The tables of a new warehouse. */
#pragma once

#include "warehouse/sql.h"

/* Whether the database has the table `warehouse`, and whether it has any. */
MUST_CHECK struct error *schema_look(struct sql *sql, bool *is_warehouse, bool *has_tables);

/* Within a transaction. The tables are empty. */
MUST_CHECK struct error *schema_create(struct sql *sql);
