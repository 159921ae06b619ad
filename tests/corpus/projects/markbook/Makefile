.PHONY: check
check:
	python3 -m unittest -v
