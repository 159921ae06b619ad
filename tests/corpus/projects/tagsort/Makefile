.PHONY: test
test:
	node --test
