// Stock AODV with two windows cut into it: the packet log, and the hooks.
#pragma once

#include "private_members.h"
#include "records.h"

#include "ns3/flow-id-tag.h"
#include "ns3/ipv4-l3-protocol.h"
#include "ns3/ipv4-queue-disc-item.h"
#include "ns3/traffic-control-layer.h"

#include <algorithm>
#include <functional>
#include <map>
#include <utility>
#include <vector>

namespace fanetlab
{

struct Observer
{
    std::vector<LogEntry> log;
    std::function<Verdict(int node, int sender, Kind, const Ipv4Header&, const Packet&)> judge;
    std::map<uint64_t, int> claimedSenders; // by packet, for those sent under another id

    int SenderOf(const Packet& packet, const Address& from) const
    {
        const auto claimed = claimedSenders.find(packet.GetUid());
        return claimed == claimedSenders.end() ? NodeAt(from) : claimed->second;
    }

    void Log(Action action, int node, int peer, LogEntry entry, int8_t signal = 0)
    {
        entry.signal = signal;
        entry.time = Simulator::Now().GetNanoSeconds();
        entry.action = action;
        entry.node = node;
        entry.peer = peer;
        log.push_back(entry);
    }
};

// Sits between IP and the radio, the one place that knows the other end of each hop.
class Tap : public TrafficControlLayer
{
  public:
    Observer* observer;
    int node;
    int lastSender = NOBODY;
    int lastReceiver = NOBODY;
    int8_t lastSignal = 0;
    bool isDown = false;
    NetDevice* radio;
    std::map<int, Tap*> tunnels;
    Time tunnelDelay;
    std::map<int, Time> ignoredUntil;

    bool Ignores(int sender) const
    {
        const auto entry = ignoredUntil.find(sender);
        return entry != ignoredUntil.end() && entry->second > Simulator::Now();
    }

    void Send(Ptr<NetDevice> device, Ptr<QueueDiscItem> item) override
    {
        const Ipv4Header& ip = StaticCast<Ipv4QueueDiscItem>(item)->GetHeader();
        const Fields fields(ip, *item->GetPacket());
        FlowIdTag relayMark;
        const bool relayed = ip.GetSource() != AddressOf(node) ||
                             (fields.kind == RREQ && fields.origin != node) ||
                             (fields.kind == RREP && item->GetPacket()->PeekPacketTag(relayMark));
        lastReceiver = NodeAt(item->GetAddress());
        observer->Log(relayed ? FORWARDED : SENT, node, lastReceiver, fields);
        for (auto [other, end] : tunnels)
        {
            if (!isDown && !end->isDown && (lastReceiver == NOBODY || lastReceiver == other))
            {
                auto copy = item->GetPacket()->Copy();
                copy->AddHeader(ip);
                Simulator::Schedule(tunnelDelay, &Tap::LeaveTunnel, end, this, copy);
                if (lastReceiver == other)
                {
                    return;
                }
            }
        }
        TrafficControlLayer::Send(device, item);
    }

    void Receive(Ptr<NetDevice> device, Ptr<const Packet> packet, uint16_t protocol, const Address& from,
                 const Address& to, NetDevice::PacketType type) override
    {
        lastSender = observer->SenderOf(*packet, from);
        if (!Ignores(lastSender))
        {
            TrafficControlLayer::Receive(device, packet, protocol, from, to, type);
        }
    }

  private:
    void LeaveTunnel(Tap* from, Ptr<Packet> packet)
    {
        lastSender = from->node;
        const int8_t measured = std::exchange(lastSignal, NO_SIGNAL);
        TrafficControlLayer::Receive(radio, packet, Ipv4L3Protocol::PROT_NUMBER, from->radio->GetAddress(),
                                     radio->GetAddress(), NetDevice::PACKET_HOST);
        lastSignal = measured;
    }
};

class Router : public aodv::RoutingProtocol
{
  public:
    Tap* tap;
    int hooks = 0; // a bit for each kind of packet

    // What a hook wants AODV to get in place of the packet that it was shown.
    Ptr<Packet> substitute;
    Ipv4Header header;

    bool RouteInput(Ptr<const Packet> packet, const Ipv4Header& ip, Ptr<const NetDevice> device,
                    const UnicastForwardCallback& forward, const MulticastForwardCallback& multicast,
                    const LocalDeliverCallback& deliver, const ErrorCallback& fail) override
    {
        if (device->GetIfIndex() != RADIO_DEVICE)
        {
            return RoutingProtocol::RouteInput(packet, ip, device, forward, multicast, deliver, fail);
        }
        const Fields fields(ip, *packet);
        tap->observer->Log(RECEIVED, tap->node, tap->lastSender, fields, tap->lastSignal);
        header = ip;
        if (fields.kind == DATA ? TakesData(fields, packet, ip, forward, fail) : TakesControl(fields, ip, *packet))
        {
            return true;
        }
        if (substitute)
        {
            packet = std::exchange(substitute, nullptr);
        }
        m_handlingReply = fields.kind == RREP;
        const bool handled = RoutingProtocol::RouteInput(packet, header, device, forward, multicast, deliver, fail);
        m_handlingReply = false;
        return handled;
    }

    // Forwards data, after searching for a route if there is none.
    void Adopt(Ptr<const Packet> packet, const Ipv4Header& ip, const UnicastForwardCallback& forward,
               const ErrorCallback& fail)
    {
        if (HasRoute(ip))
        {
            Socket::SocketErrno error;
            forward(RoutingProtocol::RouteOutput(packet->Copy(), ip, nullptr, error), packet, ip);
            return;
        }
        // The buffer would put this node down as the source.
        auto keepSource = [forward, source = ip.GetSource()](Ptr<Ipv4Route> found, Ptr<const Packet> held,
                                                             const Ipv4Header& rewritten) {
            Ipv4Header header = rewritten;
            header.SetSource(source);
            forward(found, held, header);
        };
        (this->*Reach(HoldAndSearch{}))(packet, ip, UnicastForwardCallback(keepSource), fail);
    }

    // Nothing in a reply says whether its sender made it or relays it, so relayed ones are marked.
    Ptr<Ipv4Route> RouteOutput(Ptr<Packet> packet, const Ipv4Header& ip, Ptr<NetDevice> device,
                               Socket::SocketErrno& error) override
    {
        if (m_handlingReply && packet)
        {
            packet->AddPacketTag(FlowIdTag(1));
        }
        return RoutingProtocol::RouteOutput(packet, ip, device, error);
    }

    // Walks the containers directly, because the table's own lookups purge it.
    void ReadTables(RouteRecord* routes, int64_t* neighbours, int size)
    {
        std::fill_n(routes, size, RouteRecord{});
        std::fill_n(neighbours, size, 0);
        const Time now = Simulator::Now();
        for (const auto& [address, entry] : this->*Reach(Table{}).*Reach(TableEntries{}))
        {
            if (const int node = NodeAt(address.Get()); node != NOBODY)
            {
                RouteRecord& route = routes[node];
                route.expires = (now + entry.GetLifeTime()).GetNanoSeconds();
                route.sequence = entry.GetSeqNo();
                route.nextHop = NodeAt(entry.GetNextHop().Get());
                route.hops = entry.GetHop();
                route.state = entry.GetFlag() == aodv::VALID     ? VALID
                              : entry.GetFlag() == aodv::INVALID ? INVALID
                                                                 : SEARCHING;
            }
        }
        for (const auto& entry : this->*Reach(Neighbours{}).*Reach(NeighbourEntries{}))
        {
            if (const int node = NodeAt(entry.m_neighborAddress.Get()); node != NOBODY)
            {
                neighbours[node] = entry.m_expireTime.GetNanoSeconds();
            }
        }
    }

    void BreakRoutesThrough(Ipv4Address neighbour)
    {
        aodv::RoutingTable& table = this->*Reach(Table{});
        const auto& entries = table.*Reach(TableEntries{});
        const bool isUsed = std::any_of(entries.begin(), entries.end(), [neighbour](const auto& entry) {
            const aodv::RoutingTableEntry& route = entry.second;
            return route.GetNextHop() == neighbour && route.GetFlag() == aodv::VALID && route.GetLifeTime() >= Time();
        });
        if (!isUsed)
        {
            return;
        }
        // AODV reports no link that it has no entry for.
        if (aodv::RoutingTableEntry route; !table.LookupRoute(neighbour, route))
        {
            (this->*Reach(NoteNeighbour{}))(neighbour, AddressOf(tap->node));
        }
        (this->*Reach(BreakLink{}))(neighbour);
    }

    void ForgetRoutes()
    {
        auto& entries = this->*Reach(Table{}).*Reach(TableEntries{});
        std::erase_if(entries, [](const auto& entry) {
            return entry.second.GetHop() > 1 && entry.second.GetFlag() != aodv::IN_SEARCH;
        });
        for (auto& [address, route] : entries)
        {
            if (route.GetFlag() == aodv::IN_SEARCH)
            {
                route.SetValidSeqNo(false);
                route.SetSeqNo(0);
            }
        }
    }

    // As after a reboot. The entries for broadcast and loopback stay.
    void Forget()
    {
        std::erase_if(this->*Reach(Table{}).*Reach(TableEntries{}),
                      [](const auto& entry) { return NodeAt(entry.first.Get()) != NOBODY; });
        (this->*Reach(Neighbours{})).Clear();
        (this->*Reach(Searches{})).clear();
        (this->*Reach(Buffer{}).*Reach(BufferEntries{})).clear();
    }

    // ns-3 copies these three timers into its helpers before any attribute is set.
    void ApplyTimers()
    {
        TimeValue value;
        GetAttribute("DeletePeriod", value);
        (this->*Reach(Table{})).SetBadLinkLifetime(value.Get());
        GetAttribute("PathDiscoveryTime", value);
        (this->*Reach(SeenRequests{})).SetLifetime(value.Get());
        GetAttribute("HelloInterval", value);
        (this->*Reach(Neighbours{}).*Reach(NeighbourTimer{})).SetDelay(value.Get());
    }

  private:
    static constexpr uint32_t RADIO_DEVICE = 0;
    bool m_handlingReply = false;

    bool HasRoute(const Ipv4Header& ip)
    {
        aodv::RoutingTableEntry route;
        return (this->*Reach(Table{})).LookupValidRoute(ip.GetDestination(), route);
    }

    Verdict Judge(const Fields& fields, const Ipv4Header& ip, const Packet& packet)
    {
        return tap->observer->judge(tap->node, tap->lastSender, Kind(fields.kind), ip, packet);
    }

    bool TakesControl(const Fields& fields, const Ipv4Header& ip, const Packet& packet)
    {
        const int target = NodeAt(ip.GetDestination().Get());
        if (!(hooks >> fields.kind & 1) || ip.GetSource() == AddressOf(tap->node) ||
            (target != NOBODY && target != tap->node))
        {
            return false;
        }
        if (fields.kind != RREQ)
        {
            return Judge(fields, ip, packet) == DROP;
        }
        aodv::IdCache& seen = this->*Reach(SeenRequests{});
        const Ipv4Address origin = AddressOf(fields.origin);
        // Asking the cache also records the request, so ask a copy. Recording it is how it is dropped.
        if (fields.origin != tap->node && !aodv::IdCache(seen).IsDuplicate(origin, fields.requestId) &&
            Judge(fields, ip, packet) == DROP)
        {
            seen.IsDuplicate(origin, fields.requestId);
        }
        return false;
    }

    bool TakesData(const Fields& data, Ptr<const Packet> packet, const Ipv4Header& ip,
                   const UnicastForwardCallback& forward, const ErrorCallback& fail)
    {
        // AODV discards its own packet coming back, but tells no trace.
        const Verdict verdict = data.origin == tap->node                             ? DROP
                                : hooks >> DATA & 1 && data.destination != tap->node ? Judge(data, ip, *packet)
                                                                                     : PASS;
        if (verdict == DROP)
        {
            tap->observer->Log(DROPPED, tap->node, NOBODY, data);
            return true;
        }
        if (verdict == PASS || HasRoute(ip))
        {
            return false;
        }
        Adopt(packet, ip, forward, fail);
        return true;
    }
};

} // namespace fanetlab
