mka_add_example(structs mka::cli)
