module example.invalid/pingstat

go 1.19
