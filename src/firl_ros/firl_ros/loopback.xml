<?xml version="1.0" encoding="UTF-8"?>
<!-- For a graph with no peers. ROS's LOCALHOST range only stops a node from looking further: it
     still listens on every interface, and answers any computer that names this one. -->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>firl_memory</transport_id>
      <type>SHM</type>
      <segment_size>${FIRL_SEGMENT_SIZE}</segment_size>
    </transport_descriptor>
    <transport_descriptor>
      <transport_id>firl_loopback</transport_id>
      <type>UDPv4</type>
      <interfaceWhiteList><address>127.0.0.1</address></interfaceWhiteList>
      <!-- So many of this computer's ROS processes are looked for. -->
      <maxInitialPeersRange>100</maxInitialPeersRange>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="firl" is_default_profile="true">
    <rtps>
      <useBuiltinTransports>false</useBuiltinTransports>
      <userTransports>
        <transport_id>firl_memory</transport_id>
        <transport_id>firl_loopback</transport_id>
      </userTransports>
      <builtin>
        <!-- With one of these there is no multicast. -->
        <metatrafficUnicastLocatorList><locator><udpv4/></locator></metatrafficUnicastLocatorList>
        <initialPeersList>
          <locator><udpv4><address>127.0.0.1</address></udpv4></locator>
        </initialPeersList>
      </builtin>
    </rtps>
  </participant>
</profiles>
