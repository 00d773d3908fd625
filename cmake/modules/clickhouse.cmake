find_package(CURL 7.84 REQUIRED)
