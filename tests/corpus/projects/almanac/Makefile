.PHONY: test
test:
	cargo test --offline
