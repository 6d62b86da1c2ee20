// Builds one swarm in ns-3 and lets Python drive it. Only one may exist at a time.
#pragma once

#include "radio.h"
#include "router.h"

#include "ns3/boolean.h"
#include "ns3/constant-velocity-mobility-model.h"
#include "ns3/double.h"
#include "ns3/inet-socket-address.h"
#include "ns3/internet-stack-helper.h"
#include "ns3/ipv4-routing-helper.h"
#include "ns3/llc-snap-header.h"
#include "ns3/propagation-delay-model.h"
#include "ns3/propagation-loss-model.h"
#include "ns3/rng-seed-manager.h"
#include "ns3/string.h"
#include "ns3/udp-header.h"
#include "ns3/udp-l4-protocol.h"
#include "ns3/wifi-mac.h"
#include "ns3/wifi-mpdu.h"
#include "ns3/wifi-net-device.h"
#include "ns3/yans-wifi-helper.h"
#include "ns3/yans-wifi-phy.h"

namespace fanetlab
{

class Swarm
{
  public:
    // Takes (now, node, kind, sender, source, target, ttl) and returns a verdict. `HookedBytes` has the payload.
    std::function<int(long, int, int, int, int, int, int)> hook;

    // `flights` holds x, y, z and `isDown` a flag, both by second and node. They must outlive the swarm.
    Swarm(int size, const double* flights, uintptr_t isDown, int seconds, unsigned seed, unsigned long run)
        : m_members(size), m_flights(flights), m_isDown(reinterpret_cast<const bool*>(isDown)), m_seconds(seconds)
    {
        RngSeedManager::SetSeed(seed);
        RngSeedManager::SetRun(run);
        RngSeedManager::ResetNextStreamIndex();
        Mac48Address::ResetAllocationIndex();
        m_observer.judge = [this](int node, int sender, Kind kind, const Ipv4Header& ip, const Packet& datagram) {
            m_hooked.resize(datagram.GetSize());
            datagram.CopyData(m_hooked.data(), m_hooked.size());
            return Verdict(hook(Now(), node, kind, sender, NodeAt(ip.GetSource().Get()),
                                NodeAt(ip.GetDestination().Get()), ip.GetTtl()));
        };
    }

    uintptr_t HookedBytes() const { return reinterpret_cast<uintptr_t>(m_hooked.data() + UDP_HEADER); }

    size_t HookedSize() const { return m_hooked.size() - UDP_HEADER; }

    void SetAodvAttribute(const std::string& name, const std::string& value)
    {
        m_aodvAttributes.emplace_back(name, value);
    }

    // Without this the radio is a disc. A `nakagamiM` of 0 means no fading.
    void UseLogDistance(double exponent, double lossAtOneMetre, double nakagamiM)
    {
        auto loss = CreateObject<LogDistancePropagationLossModel>();
        loss->SetPathLossExponent(exponent);
        loss->SetReference(1, lossAtOneMetre);
        if (nakagamiM > 0)
        {
            const DoubleValue m(nakagamiM);
            loss->SetNext(CreateObjectWithAttributes<NakagamiPropagationLossModel>("m0", m, "m1", m, "m2", m));
        }
        m_loss = loss;
    }

    // Beyond `horizon` a frame has no effect.
    void Build(double horizon, const std::string& mode, int slotMicroseconds)
    {
        m_horizon = horizon;
        if (!m_loss)
        {
            m_loss = CreateObjectWithAttributes<RangePropagationLossModel>("MaxRange", DoubleValue(horizon));
        }
        auto delay = CreateObject<ConstantSpeedPropagationDelayModel>();
        delay->SetSpeed(3e8);
        WifiHelper wifi;
        wifi.SetStandard(WIFI_STANDARD_80211b);
        const StringValue rate(mode);
        wifi.SetRemoteStationManager("ns3::ConstantRateWifiManager", "DataMode", rate, "ControlMode", rate,
                                     "NonUnicastMode", rate);
        WifiMacHelper mac;
        mac.SetType("ns3::AdhocWifiMac");
        YansWifiPhyHelper phy;
        for (int id = 0; id < Size(); ++id)
        {
            Member& member = m_members[id];
            auto node = CreateObject<Node>();
            node->AggregateObject(member.mobility = CreateObject<ConstantVelocityMobilityModel>());
            member.channel = CreateObject<YansWifiChannel>();
            member.channel->SetPropagationLossModel(m_loss);
            member.channel->SetPropagationDelayModel(delay);
            phy.SetChannel(member.channel);
            member.device = DynamicCast<WifiNetDevice>(wifi.Install(phy, mac, node).Get(0));
            member.device->GetPhy()->SetSlot(MicroSeconds(slotMicroseconds));
            InstallStack(id, node);
            TraceLossesAndOverhearing(id, node);
        }
        for (Member& member : m_members)
        {
            FillArpCache(member);
        }
        BeginLegs(0);
    }

    void Close()
    {
        Simulator::Destroy();
        m_members.clear();
        m_loss = nullptr;
    }

    long Now() const { return Simulator::Now().GetNanoSeconds(); }

    void StopAt(long time)
    {
        m_stop.Cancel();
        m_stop = Simulator::Schedule(NanoSeconds(time - Now()), [] { Simulator::Stop(); });
    }

    void Advance(long until)
    {
        StopAt(until);
        Simulator::Run();
    }

    void SetHooks(int node, int kinds) { m_members[node].router->hooks = kinds; }

    void SendData(int node, int destination, unsigned id, int size)
    {
        m_payload.resize(size);
        for (int at = 0; at < 4; ++at)
        {
            m_payload[at] = id >> (24 - 8 * at);
        }
        m_observer.Log(CREATED, node, NOBODY, {0, id, 0, 0, 0, 0, int16_t(node), int16_t(destination), 0, DATA, 0});
        m_members[node].socket->SendTo(Create<Packet>(m_payload.data(), m_payload.size()), 0,
                                       InetSocketAddress(AddressOf(destination), DATA_PORT));
    }

    void SendRequest(int node, int destination, int ttl)
    {
        Router& router = *m_members[node].router;
        aodv::RreqHeader request(0, 0, 0, ++(router.*Reach(OwnRequestId{})), AddressOf(destination), 0,
                                 AddressOf(node), ++(router.*Reach(OwnSequence{})));
        request.SetUnknownSeqno(true);
        request.SetGratuitousRrep(router.GetGratuitousReplyFlag());
        request.SetDestinationOnly(router.GetDestinationOnlyFlag());
        auto packet = Create<Packet>();
        packet->AddHeader(request);
        packet->AddHeader(aodv::TypeHeader(aodv::AODVTYPE_RREQ));
        Inject(node, node, NOBODY, ttl, packet);
    }

    void Transmit(int node, int source, int to, int ttl, uintptr_t payload, int size)
    {
        Inject(node, source, to, ttl, Create<Packet>(reinterpret_cast<uint8_t*>(payload), size));
    }

    void Substitute(int node, int source, int ttl, uintptr_t payload, int size)
    {
        Router& router = *m_members[node].router;
        router.substitute = Datagram(AODV_PORT, Create<Packet>(reinterpret_cast<uint8_t*>(payload), size));
        router.header.SetSource(AddressOf(source));
        router.header.SetTtl(ttl);
        router.header.SetPayloadSize(router.substitute->GetSize());
    }

    void Relay(int node, int origin, int destination, uintptr_t payload, int size)
    {
        auto packet = Datagram(DATA_PORT, Create<Packet>(reinterpret_cast<uint8_t*>(payload), size));
        auto stack = m_members[node].device->GetNode()->GetObject<Ipv4L3Protocol>();
        auto send = [stack](Ptr<Ipv4Route> route, Ptr<const Packet> held, const Ipv4Header& ip) {
            stack->SendWithHeader(held->Copy(), ip, route);
        };
        auto drop = [this, node](Ptr<const Packet> held, const Ipv4Header& ip, Socket::SocketErrno) {
            m_observer.Log(DROPPED, node, NOBODY, Fields(ip, *held));
        };
        m_members[node].router->Adopt(packet, IpHeader(origin, destination, *packet),
                                      Router::UnicastForwardCallback(send), Router::ErrorCallback(drop));
    }

    void Jam(int node, long until, int bytes, long gap)
    {
        m_members[node].radio.Jam(NanoSeconds(until), bytes, NanoSeconds(gap));
    }

    void SetTunnel(int node, int other, bool isOpen, long delay)
    {
        for (auto [from, to] : {std::pair(node, other), std::pair(other, node)})
        {
            Tap& tap = *m_members[from].router->tap;
            tap.tunnelDelay = NanoSeconds(delay);
            tap.tunnels[to] = m_members[to].router->tap;
            if (!isOpen)
            {
                tap.tunnels.erase(to);
            }
        }
    }

    void Ignore(int node, int other, long until)
    {
        Router& router = *m_members[node].router;
        router.tap->ignoredUntil[other] = NanoSeconds(until);
        if (until > Now())
        {
            router.BreakRoutesThrough(AddressOf(other));
        }
    }

    void ForgetRoutes(int node) { m_members[node].router->ForgetRoutes(); }

    void MeasureRadios()
    {
        for (Member& member : m_members)
        {
            member.radio.Measure(&member.router->tap->lastSignal);
        }
    }

    void ReadRadios(uintptr_t to)
    {
        std::transform(m_members.begin(), m_members.end(), reinterpret_cast<RadioState*>(to),
                       [](Member& member) { return member.radio.State(); });
    }

    size_t Logged() const { return m_observer.log.size(); }

    void MoveLog(uintptr_t to)
    {
        std::copy(m_observer.log.begin(), m_observer.log.end(), reinterpret_cast<LogEntry*>(to));
        m_observer.log.clear();
    }

    void ReadTables(int first, int end, uintptr_t routes, uintptr_t neighbours)
    {
        for (int node = first; node < end; ++node)
        {
            m_members[node].router->ReadTables(reinterpret_cast<RouteRecord*>(routes) + node * Size(),
                                               reinterpret_cast<int64_t*>(neighbours) + node * Size(), Size());
        }
    }

  private:
    static constexpr int UDP_HEADER = 8;

    struct Member
    {
        Ptr<ConstantVelocityMobilityModel> mobility;
        Ptr<YansWifiChannel> channel;
        Ptr<WifiNetDevice> device;
        Ptr<Router> router;
        Ptr<Socket> socket;
        Radio radio;
    };

    struct GivenRouter : Ipv4RoutingHelper
    {
        Ptr<Router> router;

        GivenRouter* Copy() const override { return new GivenRouter(*this); }

        Ptr<Ipv4RoutingProtocol> Create(Ptr<Node> node) const override
        {
            node->AggregateObject(router);
            return router;
        }
    };

    std::vector<Member> m_members;
    std::vector<std::pair<std::string, std::string>> m_aodvAttributes;
    std::vector<uint8_t> m_payload, m_hooked;
    Observer m_observer;
    EventId m_stop;
    const double* m_flights;
    const bool* m_isDown;
    int m_seconds;
    Ptr<PropagationLossModel> m_loss;
    double m_horizon;

    int Size() const { return m_members.size(); }

    void InstallStack(int id, Ptr<Node> node)
    {
        Member& member = m_members[id];
        auto tap = CreateObject<Tap>();
        tap->observer = &m_observer;
        tap->node = id;
        tap->radio = PeekPointer(member.radio.device = member.device);
        node->AggregateObject(tap);
        GivenRouter routing;
        routing.router = member.router = CreateObject<Router>();
        member.router->tap = PeekPointer(tap);
        for (const auto& [name, value] : m_aodvAttributes)
        {
            member.router->SetAttribute(name, StringValue(value));
        }
        member.router->ApplyTimers();
        InternetStackHelper stack;
        stack.SetIpv6StackInstall(false);
        stack.SetRoutingHelper(routing);
        stack.Install(node);

        auto ip = node->GetObject<Ipv4>();
        const uint32_t interface = ip->AddInterface(member.device);
        ip->AddAddress(interface, Ipv4InterfaceAddress(AddressOf(id), Ipv4Mask("255.255.0.0")));
        ip->SetUp(interface);
        member.socket = node->GetObject<UdpL4Protocol>()->CreateSocket();
        member.socket->Bind(InetSocketAddress(Ipv4Address::GetAny(), DATA_PORT));
        // With nobody listening, every delivery would be answered by ICMP "port unreachable".
        member.socket->SetRecvCallback(Callback<void, Ptr<Socket>>([](Ptr<Socket> socket) { socket->Recv(); }));
    }

    void LogIpPacket(Action action, int node, int peer, Ptr<Packet> packet)
    {
        Ipv4Header ip;
        packet->RemoveHeader(ip);
        m_observer.Log(action, node, peer, Fields(ip, *packet));
    }

    void TraceLossesAndOverhearing(int id, Ptr<Node> node)
    {
        using Reason = Ipv4L3Protocol::DropReason;
        node->GetObject<Ipv4>()->TraceConnectWithoutContext(
            "Drop", Callback<void, const Ipv4Header&, Ptr<const Packet>, Reason, Ptr<Ipv4>, uint32_t>(
                        [this, id](const Ipv4Header& ip, Ptr<const Packet> packet, Reason, Ptr<Ipv4>, uint32_t) {
                            m_observer.Log(DROPPED, id, NOBODY, Fields(ip, *packet));
                        }));
        node->GetObject<TrafficControlLayer>()->TraceConnectWithoutContext(
            "TcDrop", Callback<void, Ptr<const Packet>>([this, id](Ptr<const Packet> packet) {
                // The radio's queue is full. The trace fires inside Tap::Send, and names no receiver.
                LogIpPacket(DROPPED, id, m_members[id].router->tap->lastReceiver, packet->Copy());
            }));
        m_members[id].device->GetMac()->TraceConnectWithoutContext(
            "DroppedMpdu", Callback<void, WifiMacDropReason, Ptr<const WifiMpdu>>(
                               [this, id](WifiMacDropReason, Ptr<const WifiMpdu> frame) {
                                   auto packet = frame->GetPacket()->Copy();
                                   packet->RemoveAtStart(LLC_SNAP_HEADER_LENGTH);
                                   LogIpPacket(DROPPED, id, NodeAt(frame->GetHeader().GetAddr1()), packet);
                               }));
        m_members[id].device->SetPromiscReceiveCallback(NetDevice::PromiscReceiveCallback(
            [this, id](Ptr<NetDevice>, Ptr<const Packet> packet, uint16_t, const Address& from, const Address& to,
                       NetDevice::PacketType type) {
                if (type == NetDevice::PACKET_OTHERHOST)
                {
                    LogIpPacket(OVERHEARD, id, m_observer.SenderOf(*packet, from), packet->Copy());
                    LogEntry& entry = m_observer.log.back();
                    entry.receiver = NodeAt(to);
                    entry.signal = m_members[id].router->tap->lastSignal;
                    if ((entry.kind != DATA && entry.kind != RREP) || m_members[id].router->tap->Ignores(entry.peer))
                    {
                        m_observer.log.pop_back();
                    }
                }
                return true;
            }));
    }

    // Live ARP loses packets as an attack would, and entries that are not permanent hide lost links.
    void FillArpCache(Member& member)
    {
        auto cache = member.device->GetNode()->GetObject<Ipv4L3Protocol>()->GetInterface(1)->GetArpCache();
        for (int other = 0; other < Size(); ++other)
        {
            ArpCache::Entry* entry = cache->Add(AddressOf(other));
            entry->SetMacAddress(m_members[other].device->GetAddress());
            entry->MarkPermanent();
        }
    }

    // Each radio sends on a channel of its own that lists who may come within its horizon in this second.
    // A shared channel would schedule an event at every radio, only for it to ignore the frame.
    void BeginLegs(int second)
    {
        const auto* here = reinterpret_cast<const Vector*>(m_flights) + size_t(second) * Size();
        const auto* there = second + 1 < m_seconds ? here + Size() : here;
        const bool* isDown = m_isDown + size_t(second) * Size();
        std::vector<double> speeds;
        for (int id = 0; id < Size(); ++id)
        {
            Member& member = m_members[id];
            member.mobility->SetPosition(here[id]);
            member.mobility->SetVelocity(there[id] - here[id]);
            speeds.push_back((there[id] - here[id]).GetLength());
            auto& listeners = *member.channel.*Reach(Listeners{});
            listeners.clear();
            member.router->tap->isDown = isDown[id];
            if (second > 0 && isDown[id] != isDown[id - Size()])
            {
                member.router->Forget();
            }
            for (int other = 0; other < id; ++other)
            {
                const double x = here[id].x - here[other].x;
                const double y = here[id].y - here[other].y;
                const double reach = m_horizon + speeds[id] + speeds[other];
                if (x * x + y * y <= reach * reach && !isDown[id] && !isDown[other])
                {
                    Member& near = m_members[other];
                    listeners.push_back(StaticCast<YansWifiPhy>(near.device->GetPhy()));
                    (*near.channel.*Reach(Listeners{})).push_back(StaticCast<YansWifiPhy>(member.device->GetPhy()));
                }
            }
        }
        if (second + 1 < m_seconds)
        {
            Simulator::Schedule(Seconds(1), [this, second] { BeginLegs(second + 1); });
        }
    }

    static Ptr<Packet> Datagram(uint16_t port, Ptr<Packet> payload)
    {
        UdpHeader udp;
        udp.SetSourcePort(port);
        udp.SetDestinationPort(port);
        payload->AddHeader(udp);
        return payload;
    }

    static Ipv4Header IpHeader(int source, int target, const Packet& datagram)
    {
        Ipv4Header ip;
        ip.SetSource(AddressOf(source));
        ip.SetDestination(AddressOf(target));
        ip.SetProtocol(UdpL4Protocol::PROT_NUMBER);
        ip.SetPayloadSize(datagram.GetSize());
        ip.SetTtl(64);
        return ip;
    }

    void Inject(int node, int source, int to, int ttl, Ptr<Packet> packet)
    {
        const auto datagram = Datagram(AODV_PORT, packet->Copy());
        if (const Fields fields(IpHeader(source, to, *datagram), *datagram); fields.kind == RREQ)
        {
            (*m_members[node].router.*Reach(SeenRequests{})).IsDuplicate(AddressOf(fields.origin), fields.requestId);
        }
        if (source != node)
        {
            m_observer.claimedSenders[packet->GetUid()] = source;
        }
        SocketIpTtlTag tag;
        tag.SetTtl(ttl);
        packet->AddPacketTag(tag);
        auto route = Create<Ipv4Route>();
        route->SetSource(AddressOf(source));
        route->SetDestination(AddressOf(to));
        route->SetGateway(AddressOf(to));
        route->SetOutputDevice(m_members[node].device);
        m_members[node].device->GetNode()->GetObject<UdpL4Protocol>()->Send(
            packet, AddressOf(source), AddressOf(to), AODV_PORT, AODV_PORT, route);
    }
};

} // namespace fanetlab
