<?xml version="1.0" encoding="UTF-8"?>
<!-- For the nodes that send maps. Fast DDS's own segment holds 0.5 MB, and loses what overflows. -->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>firl_maps</transport_id>
      <type>SHM</type>
      <segment_size>25165824</segment_size>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="firl" is_default_profile="true">
    <rtps>
      <userTransports>
        <transport_id>firl_maps</transport_id>
      </userTransports>
    </rtps>
  </participant>
</profiles>
