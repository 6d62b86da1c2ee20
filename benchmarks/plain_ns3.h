// The clean scenario as anybody would write it for ns-3: the stock helpers, one channel, no collectors.
#pragma once

#include "ns3/aodv-helper.h"
#include "ns3/arp-cache.h"
#include "ns3/double.h"
#include "ns3/inet-socket-address.h"
#include "ns3/internet-stack-helper.h"
#include "ns3/ipv4-address-helper.h"
#include "ns3/ipv4-interface.h"
#include "ns3/simulator.h"
#include "ns3/string.h"
#include "ns3/udp-socket-factory.h"
#include "ns3/waypoint-mobility-model.h"
#include "ns3/yans-wifi-helper.h"

namespace plain
{
using namespace ns3;

inline int delivered = 0;

inline void SendEverySecond(Ptr<Socket> socket, Ipv4Address to)
{
    socket->SendTo(Create<Packet>(512), 0, InetSocketAddress(to, 9));
    Simulator::Schedule(Seconds(1), &SendEverySecond, socket, to);
}

// `flows` holds source, destination and start for each. Returns the number of packets delivered.
inline int Fly(int size, const double* flights, int seconds, const std::vector<double>& flows)
{
    NodeContainer nodes(size);
    for (int id = 0; id < size; ++id)
    {
        auto mobility = CreateObject<WaypointMobilityModel>();
        for (int second = 0; second <= seconds; ++second)
        {
            const double* place = flights + 3 * (second * size + id);
            mobility->AddWaypoint(Waypoint(Seconds(second), Vector(place[0], place[1], place[2])));
        }
        nodes.Get(id)->AggregateObject(mobility);
    }
    YansWifiChannelHelper channel;
    channel.SetPropagationDelay("ns3::ConstantSpeedPropagationDelayModel");
    channel.AddPropagationLoss("ns3::RangePropagationLossModel", "MaxRange", DoubleValue(3000));
    YansWifiPhyHelper phy;
    phy.SetChannel(channel.Create());
    WifiHelper wifi;
    wifi.SetStandard(WIFI_STANDARD_80211b);
    const StringValue rate("DsssRate11Mbps");
    wifi.SetRemoteStationManager("ns3::ConstantRateWifiManager", "DataMode", rate, "NonUnicastMode", rate);
    WifiMacHelper mac;
    mac.SetType("ns3::AdhocWifiMac");
    const NetDeviceContainer devices = wifi.Install(phy, mac, nodes);
    InternetStackHelper stack;
    stack.SetIpv6StackInstall(false);
    stack.SetRoutingHelper(AodvHelper());
    stack.Install(nodes);
    const Ipv4InterfaceContainer addresses = Ipv4AddressHelper("10.0.0.0", "255.255.0.0").Assign(devices);

    std::vector<Ptr<Socket>> sockets;
    for (int id = 0; id < size; ++id)
    {
        auto cache = nodes.Get(id)->GetObject<Ipv4L3Protocol>()->GetInterface(1)->GetArpCache();
        for (int other = 0; other < size; ++other)
        {
            ArpCache::Entry* entry = cache->Add(addresses.GetAddress(other));
            entry->SetMacAddress(devices.Get(other)->GetAddress());
            entry->MarkPermanent();
        }
        sockets.push_back(Socket::CreateSocket(nodes.Get(id), UdpSocketFactory::GetTypeId()));
        sockets[id]->Bind(InetSocketAddress(Ipv4Address::GetAny(), 9));
        sockets[id]->SetRecvCallback(Callback<void, Ptr<Socket>>([](Ptr<Socket> socket) {
            socket->Recv();
            ++delivered;
        }));
    }
    for (size_t at = 0; at < flows.size(); at += 3)
    {
        Simulator::Schedule(Seconds(flows[at + 2]), &SendEverySecond, sockets[flows[at]], addresses.GetAddress(flows[at + 1]));
    }
    delivered = 0;
    Simulator::Stop(Seconds(seconds));
    Simulator::Run();
    Simulator::Destroy();
    return delivered;
}

} // namespace plain
