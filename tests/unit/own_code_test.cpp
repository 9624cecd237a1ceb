// Which frames of a stack are the program's own.
#include "job/model/own_code.h"

#include <gtest/gtest.h>

#include "job/model/places.h"

namespace ranktape::unit {
namespace {

using stacks::Frame;
using stacks::Origin;

// The function that a finding would name, when `main` of the program calls `inner`, which calls MPI.
std::string own_function(const std::string& program, const Frame& inner,
                         const std::vector<std::string>& named = {}, int32_t line_of_main = 9) {
  std::vector<Frame> frames{
      {.function = "MPI_Barrier", .module = "/usr/lib/libmpi.so", .origin = Origin::runtime},
      inner,
      {"main", line_of_main != 0 ? "/home/me/app/main.c" : "", line_of_main, program}};
  job::mark_own_frames(frames, program, named);
  return job::own_frame(frames)->function;
}

Frame in_library(const std::string& path, int32_t line = 5) {
  return {"inner", line != 0 ? "/build/solver/solve.c" : "", line, path};
}

TEST(OwnCode, ALibraryThatWasInstalledElsewhereIsNotThePrograms) {
  for (const char* path : {"/opt/spack/petsc-3.20/lib/libpetsc.so", "/home/me/app/deps/lib64/libhdf5.so",
                           "/opt/vendor/libsolver.so", "/home/me/app/bin/../../petsc/lib/libpetsc.so"})
    EXPECT_EQ(own_function("/home/me/app/bin/app", in_library(path)), "main") << path;
}

TEST(OwnCode, ALibraryOfTheSameBuildOrInstallationIs) {
  for (const char* path :
       {"/home/me/app/bin/libcore.so", "/home/me/app/src/libcore.so", "/home/me/app/bin/../lib/libcore.so"})
    EXPECT_EQ(own_function("/home/me/app/bin/app", in_library(path)), "inner") << path;
  EXPECT_EQ(own_function("/home/me/env/bin/app", in_library("/home/me/env/lib/libhdf5.so", 0)), "main");
  EXPECT_EQ(own_function("/home/me/app", in_library("/home/you/libsolver.so")), "main");
}

TEST(OwnCode, TheLibraryInsideAThinShellIs) {
  Frame body = in_library("/lib/x86_64-linux-gnu/liblammps.so.0", 0);
  body.origin = Origin::system;
  EXPECT_EQ(own_function("/usr/bin/lmp", body, {}, 0), "inner");
  EXPECT_EQ(own_function("/home/me/app/driver", body, {}, 0), "main");
}

TEST(OwnCode, AnotherPackagesSourceInTheExecutableIsNot) {
  Frame header = in_library("/home/me/app/app");
  EXPECT_EQ(own_function("/home/me/app/app", header), "inner");
  header.is_borrowed = true;
  EXPECT_EQ(own_function("/home/me/app/app", header), "main");
  EXPECT_EQ(own_function("/home/me/app/app", header, {"/home/me/app"}), "main");
}

TEST(OwnCode, ATemplateIsNamedAsTheProgramWritesIt) {
  const std::vector<Frame> frames{
      {"double boost::mpi::all_reduce<double, std::plus<double> >(double const&)"},
      {.function = "main", .line = 9, .is_own = true}};
  EXPECT_EQ(job::place_of_call({}, frames).value_or(job::Place{}).callee, "boost::mpi::all_reduce");
}

TEST(OwnCode, TheUserMayNameALibraryOrSources) {
  const Frame installed = in_library("/opt/physics/lib/libphysics.so");
  EXPECT_EQ(own_function("/home/me/app/app", installed, {"/opt/physics"}), "inner");
  EXPECT_EQ(own_function("/home/me/app/app", installed, {"/build/solver"}), "inner");
  EXPECT_EQ(own_function("/home/me/app/app", installed, {"/opt/phys"}), "main");
  // What the named code calls is a library, wherever that lies.
  EXPECT_EQ(own_function("/home/me/app/app", in_library("/home/me/app/app"), {"/home/me/app/main.c"}),
            "main");
}

}  // namespace
}  // namespace ranktape::unit
