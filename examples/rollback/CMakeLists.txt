mka_add_example(rollback mka::engine mka::live)
