"""One room for each library that cdcompare works with. Each loads on first use."""
