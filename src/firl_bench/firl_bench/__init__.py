"""The benchmarks behind `firl bench`, in a folder for each subject."""
