// What a node does with its radio besides AODV: measuring it, and sending noise.
#pragma once

#include "records.h"

#include "ns3/txop.h"
#include "ns3/wifi-mac-queue.h"
#include "ns3/wifi-mac.h"
#include "ns3/wifi-net-device.h"
#include "ns3/wifi-phy-state-helper.h"
#include "ns3/wifi-phy.h"
#include "ns3/wifi-psdu.h"

namespace fanetlab
{

class Radio
{
  public:
    Ptr<WifiNetDevice> device;

    // Each frame's strength goes to `signal` just before the frame is handed up.
    void Measure(int8_t* signal)
    {
        using Sniffer = Callback<void, Ptr<const Packet>, uint16_t, WifiTxVector, MpduInfo, SignalNoiseDbm, uint16_t>;
        device->GetPhy()->TraceConnectWithoutContext(
            "MonitorSnifferRx",
            Sniffer([signal](Ptr<const Packet>, uint16_t, WifiTxVector, MpduInfo, SignalNoiseDbm levels, uint16_t) {
                *signal = std::min(std::lround(levels.signal), 127l);
            }));
        device->GetPhy()->GetState()->TraceConnectWithoutContext(
            "State", Callback<void, Time, Time, WifiPhyState>([this](Time, Time duration, WifiPhyState state) {
                m_state.busy += state == WifiPhyState::IDLE ? 0 : duration.GetNanoSeconds();
            }));
        device->GetRemoteStationManager()->TraceConnectWithoutContext(
            "MacTxDataFailed", Callback<void, Mac48Address>([this](Mac48Address) { ++m_state.unacknowledged; }));
    }

    RadioState State()
    {
        m_state.queued = device->GetMac()->GetTxop()->GetWifiMacQueue()->GetNPackets();
        return m_state;
    }

    void Jam(Time until, int bytes, Time gap)
    {
        m_jamUntil = until;
        if (!m_nextJam.IsPending())
        {
            m_nextJam = Simulator::ScheduleNow(&Radio::KeepJamming, this, bytes, gap);
        }
    }

  private:
    RadioState m_state{};
    Time m_jamUntil;
    EventId m_nextJam;

    // ns-3 aborts if a radio is told to send while it sends or receives, so that and an ACK that may be due go first.
    void KeepJamming(int bytes, Time gap)
    {
        const auto phy = device->GetPhy();
        const Time now = Simulator::Now();
        const Time untilAck = phy->GetLastRxEndTime() + phy->GetSifs() - now;
        const bool mayOweAck = phy->IsStateRx() || (untilAck.IsPositive() && untilAck <= phy->GetSifs());
        if (now >= m_jamUntil)
        {
            return;
        }
        if (!phy->IsStateTx() && !mayOweAck)
        {
            WifiMacHeader header(WIFI_MAC_CTL_ACK);
            header.SetAddr1(Mac48Address("02:00:00:00:00:00"));
            const auto noise = Create<WifiPsdu>(Create<Packet>(bytes - header.GetSize() - 4), header);
            WifiMacHeader broadcast(WIFI_MAC_DATA);
            broadcast.SetAddr1(Mac48Address::GetBroadcast());
            phy->Send(noise, device->GetRemoteStationManager()->GetDataTxVector(broadcast, phy->GetChannelWidth()));
        }
        const Time wait = phy->IsStateTx() ? phy->GetDelayUntilIdle() : untilAck;
        m_nextJam = Simulator::Schedule(wait + gap, &Radio::KeepJamming, this, bytes, gap);
    }
};

} // namespace fanetlab
