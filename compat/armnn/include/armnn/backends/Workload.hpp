#pragma once

#include <string>

#include <armnn/Logging.hpp>
#include <armnn/backends/IWorkload.hpp>
#include <armnn/backends/WorkloadData.hpp>

namespace armnn {

template <class Descriptor>
class BaseWorkload : public IWorkload {
 public:
  BaseWorkload(const Descriptor& descriptor, const WorkloadInfo& info)
      : m_Data(descriptor), m_Name(info.m_Name) {
    m_Data.Validate(info);
  }

  void PostAllocationConfigure() override {}
  const std::string& GetName() const override { return m_Name; }
  const Descriptor& GetData() const { return m_Data; }

 protected:
  Descriptor m_Data;
  const std::string m_Name;
};

}  // namespace armnn
