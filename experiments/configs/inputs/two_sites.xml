<?xml version="1.0"?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<!-- A made-up platform: eight older hosts, four newer ones, and a slower link between the two rooms. -->
<platform version="4.1">
  <zone id="campus" routing="Full">
    <cluster id="old" prefix="old-" suffix="" radical="1-8" core="4" speed="1Gf" bw="125MBps" lat="50us"
             router_id="old-gateway"/>
    <cluster id="new" prefix="new-" suffix="" radical="1-4" core="8" speed="2.5Gf" bw="1.25GBps" lat="10us"
             router_id="new-gateway"/>
    <link id="between" bandwidth="125MBps" latency="500us"/>
    <zoneRoute src="old" dst="new" gw_src="old-gateway" gw_dst="new-gateway"><link_ctn id="between"/></zoneRoute>
  </zone>
</platform>
