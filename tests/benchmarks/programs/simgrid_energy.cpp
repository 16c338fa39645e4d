// A plain SimGrid program with the plugins host_energy and link_energy. It runs the schedule on its standard input on
// the platform that its argument names, and prints the makespan and the joules of the hosts and of the links.
// Each line is one of: task START HOST FLOPS; transfer START FROM TO BYTES; pstate TIME HOST INDEX.
#include <simgrid/plugins/energy.h>
#include <simgrid/s4u.hpp>

#include <cstdio>
#include <iostream>

namespace s4u = simgrid::s4u;

int main(int argc, char** argv) {
  s4u::Engine engine(&argc, argv);
  sg_host_energy_plugin_init();
  sg_link_energy_plugin_init();
  engine.load_platform(argv[1]);
  std::string kind;
  std::string host_name;
  double start = 0;
  while (std::cin >> kind >> start >> host_name) {
    s4u::Host* host = engine.host_by_name(host_name);
    s4u::Host* destination = nullptr;
    if (kind == "transfer" && std::cin >> host_name) {
      destination = engine.host_by_name(host_name);
    }
    double value = 0;
    std::cin >> value;
    s4u::Actor::create(kind, host, [=] {
      s4u::this_actor::sleep_until(start);
      if (kind == "task") {
        s4u::this_actor::execute(value);
      } else if (kind == "transfer") {
        s4u::Comm::sendto(host, destination, static_cast<std::uint64_t>(value));
      } else {
        host->set_pstate(static_cast<unsigned long>(value));
      }
    });
  }
  engine.run();
  double host_energy = 0;
  double link_energy = 0;
  for (const s4u::Host* host : engine.get_all_hosts()) {
    host_energy += sg_host_get_consumed_energy(host);
  }
  for (const s4u::Link* link : engine.get_all_links()) {
    link_energy += link->get_property("wattage_range") == nullptr ? 0 : sg_link_get_consumed_energy(link);
  }
  std::printf("%.15g %.15g %.15g\n", s4u::Engine::get_clock(), host_energy, link_energy);
}
