"""A long option that is typed with one dash is refused, and nothing is run or written."""

from harness import RANKTAPE, JobTest, main


class MissingDash(JobTest):
    def test_the_hint_names_the_option(self) -> None:
        for words, meant in (("-on-hang kill", "--on-hang"), ("--keep all -on-hang=kill", "--on-hang"), ("-On_Hang kill", "--on-hang"),
                             ("-on-hnag kill", "--on-hang"), ("-on-finding true", "--on-finding"), ("-out true", "--output"),
                             ("-o there -hang-after 5s", "--hang-after"), ("-repeat 3", "--repeat")):
            with self.subTest(words):
                job = self.execute([RANKTAPE, "run", *words.split(), "--", "echo", "ran"])
                self.assertEqual((job.status, job.stdout, list(self.work.iterdir())), (125, "", []), job)
                self.assertIn(f"Write {meant}, with two dashes", job.stderr)

    def test_other_commands(self) -> None:
        job = self.execute([RANKTAPE, "bundle", "recording", "-output", "file"])
        self.assertEqual(job.status, 2, job)
        self.assertIn("Write --output", job.stderr)

    def test_values_and_the_jobs_own_words_are_left_alone(self) -> None:
        for words in ("-oout -- echo -on-hang", "-oonline echo -on-hang", "--on-finding -out -- echo -on-hang"):
            job = self.execute([RANKTAPE, "run", *words.split()])
            self.assertEqual((job.status, job.stdout), (0, "-on-hang\n"), job)
        self.assertEqual(sorted(path.name for path in self.work.iterdir()), ["online", "out"])


if __name__ == "__main__":
    main()
