find_package(PostgreSQL REQUIRED)
