// Datatypes, reductions and groups. Making one again before it is freed loses the earlier handle.

#include "typed.h"

enum {
  TWO_INTS = 7,
  STRIDED_INTS,
  TWO_DOUBLES,
  STRIDED_DOUBLES,
  INT_FLOAT,
  TWO_INT_FLOATS,
  FLOAT_INT,
  SCRATCH_TYPE,
};
enum { USER_REDUCTION = 5, SCRATCH_REDUCTION };

static MPI_Datatype derived[MAX_DATATYPES];
static MPI_Op user_ops[MAX_REDUCTIONS];
static MPI_Group group;

MPI_Datatype datatype(int number) {
  const MPI_Datatype basic[TWO_INTS] = {MPI_BYTE,  MPI_CHAR,    MPI_INT,   MPI_UNSIGNED,
                                        MPI_FLOAT, MPI_INT64_T, MPI_DOUBLE};
  return number < TWO_INTS ? basic[number] : derived[number];
}

MPI_Op reduction(int number) {
  const MPI_Op predefined[USER_REDUCTION] = {MPI_BOR, MPI_LAND, MPI_SUM, MPI_MAX, MPI_MIN};
  return number < USER_REDUCTION ? predefined[number] : user_ops[number];
}

int count_of(int size, MPI_Datatype type) {
  int type_size = 1;
  MPI_Type_size(type, &type_size);
  return size / type_size;
}

static void make_alternating(int fields, MPI_Datatype first, MPI_Datatype second, MPI_Datatype* made) {
  const int lengths[] = {1, 1, 1, 1};
  const MPI_Aint offsets[] = {0, 4, 8, 12};
  const MPI_Datatype types[] = {first, second, first, second};
  MPI_Type_create_struct(fields, lengths, offsets, types, made);
}

static void make_datatype(int number) {
  MPI_Datatype* made = &derived[number];
  if (number == TWO_INTS || number == TWO_DOUBLES || number == SCRATCH_TYPE) {
    MPI_Type_contiguous(2, number == TWO_DOUBLES ? MPI_DOUBLE : MPI_INT, made);
  } else if (number == STRIDED_INTS || number == STRIDED_DOUBLES) {
    MPI_Type_vector(2, 1, 2, number == STRIDED_DOUBLES ? MPI_DOUBLE : MPI_INT, made);
  } else if (number == INT_FLOAT || number == TWO_INT_FLOATS) {
    make_alternating(number == INT_FLOAT ? 2 : 4, MPI_INT, MPI_FLOAT, made);
  } else if (number == FLOAT_INT) {
    make_alternating(2, MPI_FLOAT, MPI_INT, made);
  } else {
    fail("bad script", "not a derived datatype");
  }
  MPI_Type_commit(made);
}

// Associative for every datatype, but not commutative.
// NOLINTNEXTLINE(readability-non-const-parameter): MPI_User_function has these parameters.
static void keep_second(void* first, void* second, int* count, MPI_Datatype* type) {
  (void)first, (void)second, (void)count, (void)type;
}

int try_object(const Call* call) {
  if (is(call, "Type_create")) {
    make_datatype(call->datatype);
  } else if (is(call, "Type_free")) {
    MPI_Type_free(&derived[call->datatype]);
  } else if (is(call, "Op_create")) {
    MPI_Op_create(keep_second, 0, &user_ops[call->reduction]);
  } else if (is(call, "Op_free")) {
    MPI_Op_free(&user_ops[call->reduction]);
  } else if (is(call, "Group_create")) {
    const int first = 0;
    MPI_Group world;
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Group_incl(world, 1, &first, &group);
    MPI_Group_free(&world);
  } else if (is(call, "Group_free")) {
    MPI_Group_free(&group);
  } else {
    return 0;
  }
  return 1;
}
