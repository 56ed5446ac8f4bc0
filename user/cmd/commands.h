/* SPDX-License-Identifier: GPL-2.0-only */
/* The subcommands of hprof. Each gets its own name as argv[0], and returns the exit status. */
#pragma once

#define DEFAULT_RECORDING "hprof.data"

int command_record(int argc, char **argv);
int command_config(int argc, char **argv);
int command_control(int argc, char **argv);
int command_mark(int argc, char **argv);
int command_stat(int argc, char **argv);
int command_top(int argc, char **argv);
int command_info(int argc, char **argv);
int command_report(int argc, char **argv);
int command_diff(int argc, char **argv);
int command_export(int argc, char **argv);
int command_import(int argc, char **argv);
int command_merge(int argc, char **argv);
int command_archive(int argc, char **argv);
int command_upload(int argc, char **argv);
int command_explain(int argc, char **argv);
int command_cc(int argc, char **argv);
int command_score(int argc, char **argv);
int command_waits(int argc, char **argv);
int command_view(int argc, char **argv);
int command_warehouse(int argc, char **argv);
int command_serve(int argc, char **argv);
int command_list(int argc, char **argv);
int command_doctor(int argc, char **argv);
