// Stock AODV with two windows cut into it: the packet log, and the hooks.
#pragma once

#include "private_members.h"
#include "records.h"

#include "ns3/flow-id-tag.h"
#include "ns3/ipv4-queue-disc-item.h"
#include "ns3/traffic-control-layer.h"

#include <functional>
#include <vector>

namespace fanetlab
{

struct Observer
{
    std::vector<LogEntry> log;
    std::function<Verdict(int node, int sender, const Fields&)> judge;

    void Log(Action action, int node, int peer, LogEntry entry)
    {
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
        TrafficControlLayer::Send(device, item);
    }

    void Receive(Ptr<NetDevice> device, Ptr<const Packet> packet, uint16_t protocol, const Address& from,
                 const Address& to, NetDevice::PacketType type) override
    {
        lastSender = NodeAt(from);
        TrafficControlLayer::Receive(device, packet, protocol, from, to, type);
    }
};

class Router : public aodv::RoutingProtocol
{
  public:
    Tap* tap;
    bool hookRequests = false;
    bool hookData = false;

    bool RouteInput(Ptr<const Packet> packet, const Ipv4Header& ip, Ptr<const NetDevice> device,
                    const UnicastForwardCallback& forward, const MulticastForwardCallback& multicast,
                    const LocalDeliverCallback& deliver, const ErrorCallback& fail) override
    {
        if (device->GetIfIndex() == RADIO_DEVICE)
        {
            const Fields fields(ip, *packet);
            tap->observer->Log(RECEIVED, tap->node, tap->lastSender, fields);
            if (fields.kind == RREQ)
            {
                JudgeRequest(fields);
            }
            else if (fields.kind == DATA && TakesData(fields, packet, ip, forward, fail))
            {
                return true;
            }
            m_handlingReply = fields.kind == RREP;
        }
        const bool handled = RoutingProtocol::RouteInput(packet, ip, device, forward, multicast, deliver, fail);
        m_handlingReply = false;
        return handled;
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

    void JudgeRequest(const Fields& request)
    {
        if (!hookRequests || request.origin == tap->node)
        {
            return;
        }
        aodv::IdCache& seen = this->*Reach(SeenRequests{});
        const Ipv4Address origin = AddressOf(request.origin);
        // Asking the cache also records the request, so ask a copy. Recording it is how it is dropped.
        if (!aodv::IdCache(seen).IsDuplicate(origin, request.requestId) &&
            tap->observer->judge(tap->node, tap->lastSender, request) == DROP)
        {
            seen.IsDuplicate(origin, request.requestId);
        }
    }

    bool TakesData(const Fields& data, Ptr<const Packet> packet, const Ipv4Header& ip,
                   const UnicastForwardCallback& forward, const ErrorCallback& fail)
    {
        // AODV discards its own packet coming back, but tells no trace.
        const Verdict verdict = data.origin == tap->node ? DROP
                                : hookData && data.destination != tap->node
                                    ? tap->observer->judge(tap->node, tap->lastSender, data)
                                    : PASS;
        if (verdict == DROP)
        {
            tap->observer->Log(DROPPED, tap->node, NOBODY, data);
            return true;
        }
        aodv::RoutingTableEntry route;
        if (verdict == PASS || (this->*Reach(Table{})).LookupValidRoute(ip.GetDestination(), route))
        {
            return false;
        }
        // The buffer would put this node down as the source.
        auto keepSource = [forward, source = ip.GetSource()](Ptr<Ipv4Route> found, Ptr<const Packet> held,
                                                             const Ipv4Header& rewritten) {
            Ipv4Header header = rewritten;
            header.SetSource(source);
            forward(found, held, header);
        };
        (this->*Reach(HoldAndSearch{}))(packet, ip, UnicastForwardCallback(keepSource), fail);
        return true;
    }
};

} // namespace fanetlab
