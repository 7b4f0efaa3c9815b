"""Speed, memory and accuracy of dtrs beside its peers. Run `python -m benchmarks --help`."""
