// What the parts of the interpreter of typed programs share. Each try_ function returns 0 if it does not know
// the call.
#pragma once

#include "../../calls.h"

// objects.c: datatypes, reductions and groups, numbered as in datatypes.py.
MPI_Datatype datatype(int number);
MPI_Op reduction(int number);
int count_of(int size, MPI_Datatype type);
int try_object(const Call* call);

// buffers.c
Data data_of(const Call* call);
int try_store(const Call* call, const Data* data);

// windows.c
int try_window(const Call* call, const Data* data);
