# The generated code is compiled apart, so that neither warnings nor clang-tidy apply to it.
set(out ${CMAKE_CURRENT_BINARY_DIR})
set(protos topology/types.proto topology/classify.proto topology/claims.proto)
set(sources types.pb.cc classify.pb.cc classify.grpc.pb.cc claims.pb.cc claims.grpc.pb.cc)
list(TRANSFORM sources PREPEND ${out}/topology/)
list(TRANSFORM sources REPLACE "\\.cc$" ".h" OUTPUT_VARIABLE headers)

add_custom_command(
  OUTPUT ${sources} ${headers}
  COMMAND protobuf::protoc -I . -I ${Protobuf_INCLUDE_DIR} --cpp_out ${out} --grpc_out ${out}
          --plugin=protoc-gen-grpc=$<TARGET_FILE:gRPC::grpc_cpp_plugin> ${protos}
  DEPENDS ${protos}
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})

add_library(interlock_topology_protocol OBJECT ${sources})
set_target_properties(interlock_topology_protocol PROPERTIES POSITION_INDEPENDENT_CODE ON
                      COMPILE_WARNING_AS_ERROR OFF EXPORT_COMPILE_COMMANDS OFF)
target_compile_options(interlock_topology_protocol PRIVATE -w)
target_include_directories(interlock_topology_protocol SYSTEM PUBLIC ${out})
target_link_libraries(interlock_topology_protocol PUBLIC gRPC::grpc++ protobuf::libprotobuf)
