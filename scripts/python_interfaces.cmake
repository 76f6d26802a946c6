# Generates the interfaces of the calling folder, which need `dependencies`, for Python alone.
foreach(package ament_cmake rosidl_default_generators ${dependencies})
  find_package(${package} REQUIRED)
endforeach()
list(FILTER AMENT_EXTENSIONS_rosidl_generate_idl_interfaces EXCLUDE REGEX "_cpp:")

file(GLOB interfaces RELATIVE ${PROJECT_SOURCE_DIR} action/*.action msg/*.msg srv/*.srv)
rosidl_generate_interfaces(${PROJECT_NAME} ${interfaces} DEPENDENCIES ${dependencies})
ament_package()
