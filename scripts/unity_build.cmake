# Compiles each library of generated messages as one file, so that ROS's headers are read once.
set(CMAKE_UNITY_BUILD ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
add_compile_options(-w)  # the files repeat each other's declarations

function(build_file_by_file)
  foreach(library ${ARGN})
    if(TARGET ${PROJECT_NAME}__${library})
      set_target_properties(${PROJECT_NAME}__${library} PROPERTIES UNITY_BUILD OFF)
    endif()
  endforeach()
endfunction()
# The files of these two clash.
cmake_language(DEFER CALL build_file_by_file rosidl_generator_c rosidl_typesupport_introspection_cpp)
