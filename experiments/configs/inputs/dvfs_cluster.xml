<?xml version="1.0"?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<!-- A made-up platform: four fast hosts and four low-power ones, each with four pstates. The power above idle is about
     proportional to the cube of the speed, as under voltage scaling. -->
<platform version="4.1">
  <zone id="room" routing="Full">
    <cluster id="fast" prefix="fast-" suffix="" radical="1-4" core="4" speed="2Gf,1.7Gf,1.4Gf,1Gf" bw="1.25GBps"
             lat="10us" router_id="fast-gateway">
      <prop id="wattage_per_state" value="40:50:210, 39:46:144, 38:42:97, 37:39:59"/>
      <prop id="wattage_off" value="5"/>
    </cluster>
    <cluster id="slow" prefix="slow-" suffix="" radical="1-4" core="4" speed="1Gf,0.85Gf,0.7Gf,0.5Gf" bw="1.25GBps"
             lat="10us" router_id="slow-gateway">
      <prop id="wattage_per_state" value="15:18:55, 14.5:16.5:39, 14:15:28, 13.5:14:19"/>
      <prop id="wattage_off" value="2"/>
    </cluster>
    <link id="between" bandwidth="1.25GBps" latency="20us">
      <prop id="wattage_range" value="10:12"/>
    </link>
    <zoneRoute src="fast" dst="slow" gw_src="fast-gateway" gw_dst="slow-gateway"><link_ctn id="between"/></zoneRoute>
  </zone>
</platform>
