find_package(Protobuf REQUIRED)
find_package(gRPC CONFIG REQUIRED)
